package dataset

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// takeBody keeps each member of a request as it is written, but for the letter case of those that tare knows. It leaves
// out a log's own. In an entry that has some of those, it keeps only what an API is known to take.
func (rd *Reader) takeBody(r *Request, ms members, wrapped bool) error {
	if len(ms) > maxMembers {
		return fmt.Errorf("it has over %d members", maxMembers)
	}
	if !rd.AsBefore {
		ms = withExtras(ms)
	}
	input, err := r.checkInput(ms)
	if err != nil {
		return err
	}
	if input.name == "messages" && endsInAnswer(input.value) {
		if rd.isTranscript(ms, wrapped) {
			input.value = withoutLastAnswer(input.value)
			r.Ignored = append(r.Ignored, "earlier turns of messages that end in an answer, of which only that one is asked for")
		} else {
			r.Continues = !isPrefill(ms)
		}
	}
	isLog := rd.Form == Table || slices.ContainsFunc(ms, func(m member) bool { return m.isNamed || !m.used && (isLogMember(m.name) || isTime(m)) })
	var recorded, sent []string
	for _, m := range ms {
		if m.used || m.value.Raw == "" || m.name == "messages" && m.value.Type == gjson.Null {
			continue
		}
		pair, err := r.pairOf(m)
		if err != nil {
			return err
		}
		use := useOf(m, input.name, isLog)
		if use == Stray && rd.AsBefore {
			use = Sent
		}
		recorded = append(recorded, pair)
		if use == Sent || use == Replaced {
			sent = append(sent, pair)
		}
		if !m.isNamed && (use == Sent || !IsEmpty(m.value)) {
			rd.count(use, m.name)
		}
	}
	r.Body = compact(sent)
	if r.Recorded = r.Body; len(sent) < len(recorded) {
		r.Recorded = compact(recorded)
	}
	return nil
}

// isTime reports whether a member is a date or a Unix time, by its name and its value.
func isTime(m member) bool {
	return soundsLikeTime.MatchString(m.name) && (m.name == "ts" || strings.Contains(m.value.Str, ":") || unixUnit(m.value.Float()) > 0)
}

func compact(pairs []string) string { return gjson.Get("{"+strings.Join(pairs, ",")+"}", "@ugly").Raw }

func useOf(m member, input string, isLog bool) Use {
	switch {
	case slices.Contains(replacedMembers, m.name):
		return Replaced
	case m.name == input, m.isExtra:
		return Sent
	case input == "messages" && slices.Contains(InputMembers, m.name): // a data set's copy of the first message
		return LeftOut
	case slices.Contains(UnsentText, m.name) && !m.value.IsObject() && !IsEmpty(m.value): // for the pathway to take or refuse
		return Sent
	case isAPIMember(m.name) && (m.name != "text" || m.value.IsObject()):
		return Sent
	case isLogMember(m.name), slices.Contains(descriptions, m.name), isTime(m), IsEmpty(m.value) && isLog:
		return LeftOut
	case isLog:
		return Stray
	}
	return Sent
}

// withExtras lays the members of extra and extra_body over the others. Those of extra_body are sent whatever their names.
func withExtras(ms members) members {
	for _, name := range []string{"extra", "extra_body"} {
		holder := ms.find(name)
		if holder == nil || holder.used || !holder.value.IsObject() {
			continue
		}
		holder.used = true
		for _, m := range membersOf(holder.value) {
			m.isExtra = name == "extra_body"
			if old := ms.find(m.name); old != nil {
				*old = m
			} else {
				ms = append(ms, m)
			}
		}
	}
	return ms
}

// pairOf returns a member as JSON, and takes its limit on the answer if it is one.
func (r *Request) pairOf(m member) (string, error) {
	key, value := m.key, m.value.Raw
	isLimit := slices.Contains(limitMembers, m.name) && m.value.Type != gjson.Null
	if key == "" || isLimit || slices.Contains([]string{"messages", "prompt", "input", "system", "instructions", "model", "stream"}, m.name) {
		key = stringValue(m.name).Raw
	}
	if !isLimit {
		return key + ":" + value, nil
	}
	limit, err := strconv.ParseFloat(scalar(m.value), 64) // such as 4.0, which servers refuse
	if err != nil || limit != math.Trunc(limit) || math.Abs(limit) > math.MaxInt32 {
		return "", fmt.Errorf("%s is %.40s, and not a whole number", m.name, value)
	}
	if limit > 0 {
		r.MaxTokens = min(r.MaxTokens, int(limit))
	}
	r.HasLimit = true
	return key + ":" + strconv.Itoa(int(limit)), nil
}

// checkInput returns the member that holds the input.
func (r *Request) checkInput(ms members) (*member, error) {
	for _, name := range InputMembers {
		m := ms.find(name)
		if m == nil || m.used || m.value.Type == gjson.Null {
			continue
		}
		switch v := m.value; {
		case name == "messages":
			m.value = jsonIn(v)
			return m, checkMessages(m.value)
		case v.Type == gjson.String && isBlank(v.Str), v.IsArray() && !v.Get("0").Exists():
			r.Skip = "entries with an empty " + name
		case name == "prompt" && v.Type != gjson.String && !isTokenIDs(v):
			return m, errors.New("prompt is not a string or a list of token ids")
		case v.Type != gjson.String && !v.IsArray():
			continue
		}
		return m, nil
	}
	return nil, fmt.Errorf("it has %s: want a request body or a conversation, with %s", ms.names(), requestColumns)
}

func isTokenIDs(v gjson.Result) bool {
	return v.IsArray() && strings.Trim(v.Raw[1:], "0123456789, \t\n") == "]"
}

func checkMessages(messages gjson.Result) error {
	if !messages.IsArray() || !messages.Get("0").Exists() {
		return errors.New("messages is not a list with a message in it")
	}
	for i, message := range messages.Array() {
		if message.Get("role").Str == "" {
			return fmt.Errorf(`message %d has no "role"; list turns of from and value under conversations, and plain texts under turns`, i+1)
		}
	}
	return nil
}
