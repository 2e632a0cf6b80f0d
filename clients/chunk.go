package clients

import (
	"cmp"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/escape"
)

// chunks is the grammar of chat and completions.
type chunks struct{}

func (chunks) read(rec *Record, object gjson.Result, a arrival) (last bool, err error) {
	return false, readChunk(rec, object, a)
}

func (chunks) lastEvent() string { return doneMark }

func readTextStream(rec *Record, resp response) error { return readEvents(rec, resp, chunks{}) }

// readChunk stores what one JSON object of a text answer holds.
func readChunk(rec *Record, object gjson.Result, a arrival) error {
	var choices, usage gjson.Result
	isError := false
	object.ForEach(func(name, v gjson.Result) bool {
		if v.Type == gjson.Null { // states nothing
			return true
		}
		switch name.Str {
		case "choices":
			choices = v
		case "model":
			rec.readModel(v)
		case "error":
			isError = true
		case "object": // older vLLM and TensorRT-LLM
			isError = isError || v.Str == "error"
		case "usage":
			usage = v
			rec.Timings.read(v)
		case "timings", "timing", "metrics":
			rec.Timings.read(v)
		default:
			if v.Type == gjson.Number {
				rec.Timings.set(name.Str, v)
			}
		}
		return true
	})
	if isError {
		return &Error{Cause: CauseServer, Text: escape.ServerWords(object.Raw)}
	}
	err := readChoices(rec, choices, a)
	if usage.Exists() {
		rec.readUsage(usage, chatUsage)
	}
	return err
}

func readChoices(rec *Record, choices gjson.Result, a arrival) (err error) {
	const none = -1
	var position int32
	lastOutput := int32(none)
	hasDelta := false
	choices.ForEach(func(_, object gjson.Result) bool {
		c := choice{rec: rec, index: position}
		position++
		object.ForEach(func(name, v gjson.Result) bool { c.read(name.Str, &v); return true })
		hasDelta = hasDelta || c.hasDelta
		if c.hasRare && !c.hasOutput {
			c.readRare(object.Get(rec.deltaName()), a)
			if c.hasOutput {
				rec.RareOutputs = append(rec.RareOutputs, a.at)
			}
		}
		if err = c.keep(); err != nil {
			return false
		}
		if c.hasOutput && c.index != lastOutput {
			lastOutput = c.index
			err = rec.addChoiceOutput(a, c.index)
		}
		if err == nil && c.finish != "" {
			err = rec.addFinish(c.finish, a)
		}
		return err == nil
	})
	if err == nil && hasDelta && lastOutput == none {
		return rec.addOther(a)
	}
	return err
}

// A choice is one entry of a chunk's choices. It is valid until the next chunk is read.
type choice struct {
	rec                 *Record
	index               int32
	hasDelta, hasOutput bool
	finish              string
	texts               []namedText // if the answer is kept; the index may come after them
	hasRare             bool        // the delta has members that count only if no usual one has output, which they may repeat
}

type namedText struct {
	name  string
	value gjson.Result
}

// deltaName returns the member of a choice that holds its output. A stream may repeat all of that as a message.
func (r *Record) deltaName() string {
	if r.Whole {
		return "message"
	}
	return "delta"
}

// pieces counts the texts of the event that is being read.
type pieces struct {
	count int
	last  namedText
}

func (c *choice) read(name string, v *gjson.Result) {
	switch name {
	case "index":
		if v.Type == gjson.Number && v.Num >= 0 && v.Num <= math.MaxInt32 {
			c.index = int32(v.Num)
		}
	case "text":
		if v.Str != "" {
			c.addText(name, v)
		}
	case "finish_reason":
		c.finish = v.Str
		if v.Type == gjson.JSON { // as in SGLang's own API
			c.finish = v.Get("type").Str
		}
	case c.rec.deltaName():
		v.ForEach(func(name, v gjson.Result) bool { c.readDelta(name.Str, &v); return true })
	}
}

func (c *choice) readDelta(name string, v *gjson.Result) {
	if name == "" || v.Type == gjson.Null { // the delta is no object, or the member states nothing
		return
	}
	c.hasDelta = true
	if !isUsual(name) {
		c.hasRare = c.hasRare || name != "role"
	} else if hasContent(*v) {
		c.addText(name, v)
	}
}

func isUsual(name string) bool {
	return name == "content" || name == "reasoning_content" || name == "reasoning" || name == "tool_calls" || name == "refusal"
}

func (c *choice) readRare(delta gjson.Result, a arrival) {
	delta.ForEach(func(key, v gjson.Result) bool {
		switch name, text := key.Str, textIn(v); {
		case name == "function_call" && hasContent(v):
			c.addText(name, &v)
		case !text.Exists(), isUsual(name), isLabel(name):
		case name == "reasoning_details":
			c.addText(name, &text)
		default:
			c.rec.addUnknown(name, text.Str, a)
		}
		return true
	})
}

func (c *choice) addText(name string, v *gjson.Result) {
	if c.rec.kept != nil {
		c.texts = append(c.texts, namedText{name, *v})
	}
	if seen := c.rec.pieces; seen != nil {
		seen.count++
		seen.last = namedText{name, *v}
	}
	if !c.hasOutput && isReasoning(name) {
		c.rec.reasoningChunks++
		c.rec.reasoningBytes += len(v.Str)
		c.rec.lastReasoning = len(c.rec.Outputs) + 1
	}
	c.hasOutput = true
	if c.rec.textBytes == 0 || c.rec.Blank {
		c.rec.Blank = isBlank(*v)
	}
	c.rec.textBytes += len(v.Raw)
	if len(v.Str) <= utf8.UTFMax && utf8.RuneCountInString(v.Str) == 1 {
		c.rec.letters++
	}
}

// keep adds the texts of the first choice to the kept answer.
func (c *choice) keep() error {
	kept := c.rec.kept
	if kept == nil || c.index != 0 && kept.severalChoices {
		return nil
	}
	for i := range c.texts {
		kept.add(c.texts[i].name, &c.texts[i].value)
	}
	if kept.size() > maxJSONBody {
		return pastLimit("the text of the answer", maxJSONBody)
	}
	return nil
}

// addDelta takes an event that holds one piece of an answer. The name says what the piece is, as a
// member of a chat delta would.
func (r *Record) addDelta(name string, piece gjson.Result, a arrival) error {
	if piece.Str == "" {
		return r.addOther(a)
	}
	c := choice{rec: r}
	c.addText(name, &piece)
	return cmp.Or(c.keep(), r.addOutput(a))
}

// addWhole takes a part of an answer that came at once.
func (r *Record) addWhole(name string, part gjson.Result, a arrival) error {
	r.WholeChunks++
	if part.Str != "" {
		r.RareOutputs = append(r.RareOutputs, a.at)
	}
	return r.addDelta(name, part, a)
}

func isReasoning(name string) bool { return strings.HasPrefix(name, "reasoning") }

// isBlank reports whether v is white space, or a list of parts whose text is.
func isBlank(v gjson.Result) bool {
	isSpace := func(text gjson.Result) bool { return text.Type == gjson.String && strings.TrimSpace(text.Str) == "" }
	if !v.IsArray() {
		return isSpace(v)
	}
	blank := true
	v.ForEach(func(_, part gjson.Result) bool {
		blank = isSpace(part.Get("text"))
		return blank
	})
	return blank
}

// choicesCountChunks reports whether the index rose with every output. Some servers
// number the chunks of their one choice so.
func (r *Record) choicesCountChunks() bool {
	const fewest = 3
	for i := 1; i < len(r.Choices); i++ {
		if r.Choices[i] <= r.Choices[i-1] {
			return false
		}
	}
	return len(r.Choices) >= fewest
}
