package dataset

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A Request is one entry of a requests file: a body, or a conversation.
type Request struct {
	// Body is a JSON object with messages, a prompt or an input, and without the members that follow here.
	Body string
	URL  string // that a line of a batch names
	// Conversation is set in place of Body.
	Conversation

	Timed   bool
	At      time.Duration // from an origin of the file's own
	Session string

	// MaxTokens is a length limit that is not in Body. Exact says that it is the length that the
	// answer had. HasLimit says that Body has a limit of its own.
	MaxTokens       int
	Exact, HasLimit bool

	Where   Place    // with the file
	Skip    string   // if set, what kind of entry it is that gives no request
	Ignored []string // what it has that is not sent
}

// A Conversation is what its user said.
type Conversation struct {
	System string
	Turns  []string
}

// Requests yields the entries of a requests file, which may be gzipped. docs/workloads.md describes
// them. After a bad entry, whose error names the file and the line, more may follow.
func Requests(path string) iter.Seq2[Request, error] {
	return stream(path, func(text *bufio.Reader, head []byte, visit visitor[Request]) error {
		form := formOf("", head)
		if form != JSONArray && (form != JSONValues || isOneLine(head)) {
			form = JSONLines // in which a bad entry costs only its own line
		}
		return eachJSON(text, form, parseRequest, func(r Request, err error, at Place) error {
			r.Where = func() string { return path + ": " + at() }
			return visit(r, err, at)
		})
	})
}

func isOneLine(head []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	return json.Valid(first)
}

var errNoRequest = errors.New("want a request body with messages, prompt or input, a list of messages, a line of a batch, or a conversation with conversations or turns")

func parseRequest(v gjson.Result) (r Request, err error) {
	e := entryOf(v)
	r.URL = strings.Clone(e.batch.get("url").Str)
	if err := cmp.Or(r.takeSchedule(e.batch), r.takeSchedule(e.members)); err != nil {
		return r, err
	}
	ms := e.members
	if turns := cmp.Or(ms.find("conversations"), ms.find("conversation"), ms.find("turns")); turns != nil && turns.value.IsArray() && ms.find("messages") == nil {
		turns.used = true
		return r, r.takeConversation(turns.value, ms)
	}
	return r, r.takeBody(e.object, ms)
}

// takeSchedule reads the members that say when an entry is due, and how long its answer was.
func (r *Request) takeSchedule(ms members) (err error) {
	take := func(name string) string {
		if m := ms.take(name); m != nil {
			return scalar(m.value)
		}
		return ""
	}
	r.Session = cmp.Or(strings.Clone(take("session_id")), r.Session)
	if text := take("timestamp"); text != "" {
		r.Timed = true
		if r.At, err = parseTime(text); err != nil {
			return fmt.Errorf("the timestamp %w", err)
		}
	}
	if text := take("output_length"); text != "" {
		r.Exact = true
		return r.takeLimit("output_length", text)
	}
	return nil
}

func (r *Request) takeLimit(name, text string) (err error) {
	if r.MaxTokens, err = parseCount(text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if r.MaxTokens == 0 {
		r.Skip = "entries with an answer of 0 tokens"
	}
	return nil
}

// limitMembers are a request's own limit on its answer.
var limitMembers = []string{"max_tokens", "max_completion_tokens", "max_output_tokens"}

// samplingMembers are not sent in a conversation, whose answers are pinned.
var samplingMembers = []string{"temperature", "top_p", "top_k", "min_p", "seed", "presence_penalty", "frequency_penalty"}

// takeBody keeps every member as it is written, but for the letter case of those that tare knows.
func (r *Request) takeBody(v gjson.Result, ms members) error {
	messages, prompt, input := ms.get("messages"), ms.get("prompt"), ms.get("input")
	switch {
	case messages.Type != gjson.Null:
		if err := checkMessages(messages); err != nil {
			return err
		}
	case prompt.Type == gjson.String && isBlank(prompt.Str):
		r.Skip = "entries with an empty prompt"
	case prompt.Type == gjson.Null && input.Type == gjson.String && isBlank(input.Str), prompt.Type == gjson.Null && input.IsArray() && !input.Get("0").Exists():
		r.Skip = "entries with an empty input"
	case prompt.Type == gjson.Null && (input.Type == gjson.String || input.IsArray()):
	case prompt.Type == gjson.Null:
		return errNoRequest
	case prompt.Type != gjson.String:
		return errors.New("prompt is not a string")
	}
	if len(ms) > maxMembers {
		return fmt.Errorf("it has over %d members", maxMembers)
	}
	var kept []string
	i := 0
	for key, value := range v.ForEach {
		m := ms[i]
		i++
		isLimit := slices.Contains(limitMembers, m.name) && value.Type != gjson.Null
		switch {
		case m.used, m.name == "messages" && value.Type == gjson.Null:
			continue
		case isLimit:
			limit, err := strconv.ParseFloat(scalar(value), 64) // such as 4.0, which servers refuse
			if err != nil || limit != math.Trunc(limit) || math.Abs(limit) > math.MaxInt32 {
				return fmt.Errorf("%s is %.40s, and not a whole number", m.name, value.Raw)
			}
			key.Raw, value.Raw = strconv.Quote(m.name), strconv.Itoa(int(limit))
			if limit > 0 {
				r.MaxTokens = min(r.MaxTokens, int(limit))
			}
		case slices.Contains([]string{"messages", "prompt", "input", "system", "instructions", "model", "stream"}, m.name):
			key.Raw = strconv.Quote(m.name)
		}
		r.HasLimit = r.HasLimit || isLimit
		kept = append(kept, key.Raw+":"+value.Raw)
	}
	r.Body = gjson.Get("{"+strings.Join(kept, ",")+"}", "@ugly").Raw
	return nil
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

func (r *Request) takeConversation(turns gjson.Result, ms members) error {
	for _, item := range turns.Array() {
		if err := r.takeTurn(turnOf(item)); err != nil {
			return err
		}
	}
	for _, m := range ms {
		switch {
		case m.used || isEmpty(m.value):
		case m.name == "system" && m.value.Type == gjson.String:
			r.System = strings.TrimSpace(m.value.Str + "\n\n" + r.System)
		case slices.Contains(limitMembers, m.name) && !r.Exact:
			if err := r.takeLimit(m.name, scalar(m.value)); err != nil {
				return err
			}
		case m.matters() || slices.Contains(samplingMembers, m.name):
			r.Ignored = append(r.Ignored, quoted(m.name))
		}
	}
	if len(r.Turns) == 0 {
		r.Skip = "conversations with no user turn"
	}
	return nil
}

var assistants = []string{"assistant", "gpt", "chatgpt", "model", "bot", "ai", "bing", "bard"}

// takeTurn keeps what a user or the system said. The server's own answers take the place of the rest.
func (r *Request) takeTurn(t turn) error {
	msg, _, ok := t.content()
	switch {
	case slices.Contains(assistants, t.speaker):
		return nil
	case t.speaker != "" && !t.isSystem() && !t.isUser():
		r.Ignored = append(r.Ignored, "turns of "+quoted(t.speaker))
		return nil
	case !ok:
		return errors.New("a turn has no content that is a string or a list of text parts")
	case t.isSystem() && len(r.Turns) == 0:
		r.System = strings.TrimSpace(r.System + "\n\n" + msg.text)
	case t.isSystem():
		r.Ignored = append(r.Ignored, "system turns after the first user turn")
	case isBlank(msg.text):
		r.Ignored = append(r.Ignored, "empty user turns")
	default:
		r.Turns = append(r.Turns, msg.text)
	}
	if msg.media > 0 {
		r.Ignored = append(r.Ignored, "images or other media in conversations")
	}
	return nil
}
