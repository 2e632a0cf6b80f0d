package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc64"
	"iter"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A TraceFormat is one of the public layouts of a trace, or that of any other.
type TraceFormat struct {
	Name        string // empty for any other
	BlockTokens int    // that one hash id usually stands for; 0 if it has none

	unit           timeUnit
	input, session string // its columns
}

var (
	// Many tools write Mooncake's names, and not all in its unit.
	mooncake = &TraceFormat{"Mooncake", 512, timeUnit{time.Millisecond, false}, "input_length", "session_id"}
	bailian  = &TraceFormat{"Qwen-Bailian", 16, timeUnit{time.Second, true}, "input_length", "chat_id"}
	azure    = &TraceFormat{"Azure", 0, timeUnit{}, "context_tokens", "session_id"}
	burstGPT = &TraceFormat{"BurstGPT", 0, timeUnit{time.Second, true}, "request_tokens", "session_id"}
	anyOther = &TraceFormat{"", 512, timeUnit{time.Second, false}, "", "session_id"}

	inputNames  = []string{mooncake.input, azure.input, burstGPT.input, "prompt_tokens", "input_tokens"}
	outputNames = []string{"output_length", "generated_tokens", "response_tokens", "completion_tokens", "output_tokens"}
)

const traceColumns = "the lengths of a request and its answer, such as input_length and output_length; for other names set serving.columns, as in {time: ts, input: n_in, output: n_out}"

// A TraceEntry is one request of a trace.
type TraceEntry struct {
	Format *TraceFormat // nil if it has no lengths
	Timing
	Input, Output int      // tokens; either may be 0, for a request that failed
	Blocks        []uint64 // equal values stand for equal text

	// Where Parent is set, Session names only this turn, which follows the one that Parent names.
	Parent string

	Where Place // with the file
}

// Trace yields the entries of a trace, which may be gzipped. docs/replay.md describes the
// formats. After a bad entry, whose error names the file and the line, more may follow.
func (rd *Reader) Trace(path string) iter.Seq2[TraceEntry, error] {
	r := &traceReader{Reader: rd}
	return entries(rd, path, logReader[TraceEntry]{
		what: "a trace", wanted: traceColumns, parse: r.entryOf,
		isHeader: func(ms members) bool { return r.formatOf(ms) != nil },
		ofCell:   func(cell string) gjson.Result { return gjson.Result{Type: gjson.String, Str: cell} },
	})
}

// A traceReader holds a file to the format of its first entry.
type traceReader struct {
	*Reader
	format *TraceFormat
}

// formatOf returns nil unless both lengths are among the members.
func (r *traceReader) formatOf(ms members) *TraceFormat {
	input := ms.pick(r.Columns.Input, inputNames...)
	if input == nil || ms.pick(r.Columns.Output, outputNames...) == nil {
		return nil
	}
	for _, f := range []*TraceFormat{bailian, mooncake, azure, burstGPT} {
		if sameName(input.name, f.input) && (f != bailian || ms.reach(f.session) != nil) {
			return f
		}
	}
	return anyOther
}

func (r *traceReader) entryOf(ms members, where Place) (e TraceEntry, err error) {
	f, isFirst := r.formatOf(ms), r.format == nil
	r.format = cmp.Or(r.format, f)
	switch {
	case f == nil && r.Columns.Input+r.Columns.Output != "": // as a log has for a request that failed; CheckColumns finds a wrong name
		r.countRest(ms)
		return TraceEntry{Where: where}, nil
	case f == nil:
		return e, fmt.Errorf("it has %s: want %s", ms.names(), traceColumns)
	case f != r.format:
		return e, fmt.Errorf("it has %s, which are not the members of the first entry", ms.names())
	}
	e = TraceEntry{Format: f, Where: where}
	if e.Timing, err = r.timingOf(ms, f.unit, where, f.session); err != nil {
		return e, err
	}
	if f == bailian && r.Columns.Session == "" {
		if parent, _ := r.picked(ms, AsSession, "", "parent_chat_id"); parent != "-1" {
			e.Parent = strings.Clone(parent)
		}
	}
	if e.Input, err = r.countOf(ms, AsInput, r.Columns.Input, inputNames); err != nil {
		return e, fmt.Errorf("the input length %w", err)
	}
	if e.Output, err = r.countOf(ms, AsOutput, r.Columns.Output, outputNames); err != nil {
		return e, fmt.Errorf("the output length %w", err)
	}
	if f.BlockTokens > 0 || r.Columns.Blocks != "" {
		list, _ := r.picked(ms, AsBlocks, r.Columns.Blocks, "hash_ids")
		e.Blocks, err = blocksOf(list)
	}
	r.countRest(ms)
	if err != nil || !isFirst {
		return e, err
	}
	if doubt := r.UnreadTime(); doubt != "" {
		return e, errors.New(doubt)
	}
	return e, ms.checkNamedOnce()
}

// countOf takes a null in JSON for 0, as a log has for a request that failed.
func (r *traceReader) countOf(ms members, as Use, name string, usual []string) (int, error) {
	text, _ := r.picked(ms, as, name, usual...)
	switch {
	case text == "" && r.Form != Table:
		return 0, nil
	case r.times.decimalComma && strings.HasSuffix(text, ",000"):
		return 0, fmt.Errorf("%q could be two counts: write it with digits alone", text)
	}
	return parseCount(text)
}

// idTable turns an id of any spelling and size into a number, the same on every machine.
var idTable = crc64.MakeTable(crc64.ECMA)

func blocksOf(list string) (blocks []uint64, err error) {
	if list == "" {
		return nil, nil
	}
	ids := gjson.Parse(list)
	if !ids.IsArray() || !gjson.Valid(list) {
		return nil, fmt.Errorf("hash_ids is %.40q, and not a list", list)
	}
	for _, id := range ids.ForEach {
		if id.Type != gjson.Number && id.Type != gjson.String {
			return nil, fmt.Errorf("hash_ids has %.40q, which is no id", id.Raw)
		}
		blocks = append(blocks, crc64.Checksum([]byte(strings.TrimSuffix(scalar(id), ".0")), idTable))
	}
	return blocks, nil
}
