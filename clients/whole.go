package clients

import "github.com/tidwall/gjson"

// A wholeReader stores what the one JSON object of an answer holds.
type wholeReader func(rec *Record, answer gjson.Result, a arrival) error

// streams reports whether answers are asked for as events.
func (c *Builtin) streams() bool { return c.pathway.MakesTokens && !c.cfg.WholeAnswers }

func (c *Builtin) accepts() string {
	if c.streams() {
		return "text/event-stream"
	}
	return "application/json"
}

// readerOf returns the reader of the form in which answers are asked for.
func (c *Builtin) readerOf(stream func(*Record, response) error, whole wholeReader) func(*Record, response) error {
	if c.streams() {
		return stream
	}
	return asWhole(whole)
}

// asWhole gives one output for each choice, stamped when the whole body has arrived.
func asWhole(read wholeReader) func(*Record, response) error {
	return func(rec *Record, resp response) error {
		rec.Whole = true
		object, err := readObject(rec, resp)
		if err == nil {
			err = read(rec, object, resp.conn.arrival())
		}
		rec.settleUnknown()
		if rec.Choices == nil && len(rec.Outputs) > 1 { // its reasoning, its text and its calls of tools
			rec.Outputs, rec.ReadLags = rec.Outputs[:1], rec.ReadLags[:min(len(rec.ReadLags), 1)]
		}
		rec.WholeChunks, rec.RareOutputs, rec.reasoningChunks = 0, nil, 0
		return err
	}
}
