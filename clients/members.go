package clients

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"
)

// encode returns v as JSON. v is one of this package's message structs, all of
// which can be encoded.
func encode[T any](v T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// members is a JSON object whose values are encoded already. Package json would read each of them again, at 20 ms for a megabyte.
type members map[string][]byte

// membersOf takes a valid object, which must not change afterwards.
func membersOf(object []byte) members {
	m := members{}
	for name, value := range gjson.Parse(view(object)).ForEach {
		m[name.Str] = object[value.Index : value.Index+len(value.Raw)]
	}
	return m
}

// withExtras lays Config.ExtraBody over a JSON object.
func (c *Builtin) withExtras(object []byte) []byte {
	if len(c.cfg.ExtraBody) == 0 {
		return object
	}
	body := membersOf(object)
	for name, value := range c.cfg.ExtraBody {
		if body[name] = bytes.TrimSpace(value); len(body[name]) == 0 || string(body[name]) == "null" {
			delete(body, name)
		}
	}
	return body.encode()
}

func (m members) encode() []byte {
	size := len("{}")
	for name, value := range m {
		size += len(name) + len(value) + len(`"":,`)
	}
	object := append(make([]byte, 0, size), '{')
	for i, name := range slices.Sorted(maps.Keys(m)) {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(append(gjson.AppendJSONString(object, name), ':'), m[name]...)
	}
	return append(object, '}')
}
