package dataset

import (
	"github.com/tidwall/gjson"
)

// An entry is one JSON value of a prompts or requests file, as an object.
type entry struct {
	object  gjson.Result
	members members // of object
	batch   members // of the line of an OpenAI batch, if object is its body
}

// entryOf takes a list for the messages of an object, and finds the body in a line of a batch.
func entryOf(v gjson.Result) entry {
	if v.IsArray() {
		v = gjson.Parse(`{"messages":` + v.Raw + "}")
	}
	ms := membersOf(v)
	if !ms.get("body").IsObject() {
		return entry{object: v, members: ms}
	}
	body := ms.take("body").value
	return entry{object: body, members: membersOf(body), batch: ms}
}
