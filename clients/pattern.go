package clients

import (
	"bytes"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// A pattern is an event with its text cut out. Most events of an answer differ from
// the one before in nothing else, and so need not be parsed.
type pattern struct {
	bytes []byte // empty while there is none
	cut   int    // where the text goes, with its quotes
	name  string // of its member
}

// longestPattern bounds what a stream keeps.
const longestPattern = 2 << 10

// learn takes the pattern of p, which is one whole event with that data, and that text in it.
// It takes none unless the place of the text is certain.
func (t *pattern) learn(p, data []byte, text namedText) {
	raw, at := text.value.Raw, text.value.Index
	isPart := at < len(data) && &data[at] == unsafe.StringData(raw)
	if len(p) > longestPattern || text.value.Type != gjson.String || !isPart || bytes.IndexByte(data, '\n') >= 0 {
		return
	}
	start := bytes.Index(p, data)
	if start < 0 || bytes.Contains(p[start+1:], data) {
		return
	}
	t.cut = start + at
	t.bytes = append(t.bytes[:0], p[:t.cut]...)
	t.bytes = append(t.bytes, p[t.cut+len(raw):]...)
	if t.name != text.name {
		t.name = strings.Clone(text.name) // it lies in the event
	}
}

func (t *pattern) forget() { t.bytes = t.bytes[:0] }

// match returns the text of p, if that is an event of the pattern whose text is not empty.
func (t *pattern) match(p []byte) (text gjson.Result, ok bool) {
	end := t.cut + len(p) - len(t.bytes)
	if len(t.bytes) == 0 || end < t.cut+len(`"a"`) || !bytes.Equal(p[:t.cut], t.bytes[:t.cut]) || !bytes.Equal(p[end:], t.bytes[t.cut:]) {
		return text, false
	}
	raw := view(p[t.cut:end])
	if raw[0] != '"' || raw[len(raw)-1] != '"' {
		return text, false
	}
	inside := raw[1 : len(raw)-1]
	if isPlain(inside) {
		return gjson.Result{Type: gjson.String, Raw: raw, Str: inside}, true
	}
	if !gjson.Valid(raw) {
		return text, false
	}
	text = gjson.Parse(raw)
	return text, text.Str != ""
}

// isPlain reports whether s stands for itself in a JSON string.
func isPlain(s string) bool {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}
