package dataset

import (
	"github.com/tidwall/gjson"
)

// An entry is one JSON value of a prompts file, as an object.
type entry struct {
	object  gjson.Result
	members members // of object
	batch   members // of the line of an OpenAI batch, if object is its body
}

// entryOf finds the body in a line of a batch.
func entryOf(v gjson.Result) entry {
	v = asObject(v)
	ms := membersOf(v)
	body := jsonIn(ms.get("body"))
	if !body.IsObject() {
		return entry{object: v, members: ms}
	}
	ms.take("body")
	return entry{object: body, members: membersOf(body), batch: ms}
}

// asObject takes a list for the messages of an object.
func asObject(v gjson.Result) gjson.Result {
	if v.IsArray() {
		return gjson.Parse(`{"messages":` + v.Raw + "}")
	}
	return v
}
