package clients

import (
	"encoding/json"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// view returns b as a string without copying it. Neither the string nor any part
// of it may be kept once b changes.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// validJSON leaves long texts to encoding/json. It is slower than gjson, but
// bounds how deep it nests.
func validJSON(text string) bool {
	if len(text) > 16<<10 {
		return json.Valid(bytesOf(text)) // which only reads it
	}
	return gjson.Valid(text)
}

// parseObject returns text as a JSON object, if it is one.
func parseObject(text string) (object gjson.Result, ok bool) {
	if !validJSON(text) {
		return gjson.Result{}, false
	}
	object = gjson.Parse(text)
	return object, object.IsObject()
}

// withoutNonFinite mends what Python writes for a float that JSON has no number for,
// such as a log probability of minus infinity.
var withoutNonFinite = strings.NewReplacer("-Infinity", "null", "Infinity", "null", "NaN", "null")

// hasContent reports whether v is a string, list or object that is not empty.
func hasContent(v gjson.Result) (found bool) {
	if v.Type == gjson.JSON {
		v.ForEach(func(_, _ gjson.Result) bool { found = true; return false })
	}
	return found || v.Str != ""
}

// store allocates only the first time, since a server may restate a figure in every event.
func store[T any](to **T, v T) {
	if *to == nil {
		*to = new(T)
	}
	**to = v
}
