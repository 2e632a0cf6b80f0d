package dataset

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc64"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A TraceFormat is one of the public layouts of a trace.
type TraceFormat struct {
	Name        string
	Unit        time.Duration // of its timestamps; 0 if they are dates
	BlockTokens int           // that one hash id stands for; 0 if it has none

	input, output string // names of its columns, without spaces or underscores
	session       string
}

var (
	mooncake = &TraceFormat{"Mooncake", time.Millisecond, 512, "inputlength", "outputlength", "sessionid"}
	bailian  = &TraceFormat{"Qwen-Bailian", time.Second, 16, "inputlength", "outputlength", "chatid"}
	azure    = &TraceFormat{"Azure", 0, 0, "contexttokens", "generatedtokens", "sessionid"}
	burstGPT = &TraceFormat{"BurstGPT", time.Second, 0, "requesttokens", "responsetokens", "sessionid"}
)

const traceColumns = "timestamp with input_length and output_length, with ContextTokens and GeneratedTokens, or with Request tokens and Response tokens"

// A TraceEntry is one request of a trace.
type TraceEntry struct {
	Format        *TraceFormat
	At            time.Duration // from an origin of the file's own
	Input, Output int           // tokens; either may be 0, for a request that failed
	Blocks        []uint64      // equal values stand for equal text

	// Session names the conversation, if the trace does. Where Parent is set, it names only
	// this turn, which follows the one that Parent names.
	Session, Parent string
}

// Trace yields the entries of a trace, which may be gzipped. docs/workloads.md describes the
// formats. After a bad entry, whose error names the file and the line, more may follow.
func Trace(path string) iter.Seq2[TraceEntry, error] {
	return stream(path, func(text *bufio.Reader, head []byte, visit visitor[TraceEntry]) error {
		start := bytes.TrimSpace(head)
		switch {
		case bytes.HasPrefix(start, []byte("[")):
			return eachJSON(text, JSONArray, new(traceReader).ofJSON, visit)
		case beginsSpread.Match(head):
			return eachJSON(text, JSONValues, new(traceReader).ofJSON, visit)
		case bytes.HasPrefix(start, []byte("{")) || beginsLaterLine.Match(head):
			return eachJSON(text, JSONLines, new(traceReader).ofJSON, visit)
		}
		return readTraceTable(text, head, visit)
	})
}

// beginsLaterLine finds JSONL under a first line that is not, which is then the one to blame.
var beginsLaterLine = regexp.MustCompile(`(?m)^\s*\{\s*"`)

func traceName(name string) string { return strings.ReplaceAll(columnName(name), "_", "") }

// formatWith returns the format that has these columns, or nil.
func formatWith(names []string) *TraceFormat {
	has := func(name string) bool { return slices.Contains(names, name) }
	for _, f := range []*TraceFormat{bailian, mooncake, azure, burstGPT} {
		if has("timestamp") && has(f.input) && has(f.output) && (f != bailian || has(f.session)) {
			return f
		}
	}
	return nil
}

// A traceReader holds a file to the format of its first entry.
type traceReader struct {
	format       *TraceFormat
	decimalComma bool // may be written, as in a table that commas do not separate
}

func (r *traceReader) ofJSON(v gjson.Result) (TraceEntry, error) {
	var names, cells []string
	for _, m := range membersOf(v) {
		names = append(names, traceName(m.name))
		cells = append(cells, scalar(m.value))
	}
	format := formatWith(names)
	r.format = cmp.Or(r.format, format)
	switch {
	case format == nil:
		return TraceEntry{}, errors.New("want an object that has " + traceColumns)
	case format != r.format:
		return TraceEntry{}, fmt.Errorf("it has the members of a %s trace, and the first entry those of a %s one", format.Name, r.format.Name)
	}
	return r.entryOf(names, cells)
}

func (r *traceReader) entryOf(names, cells []string) (e TraceEntry, err error) {
	cell := func(name string) string {
		if i := slices.Index(names, name); i >= 0 && i < len(cells) {
			return cells[i]
		}
		return ""
	}
	f := r.format
	e = TraceEntry{Format: f, Session: strings.Clone(cell(f.session))}
	if f == bailian && cell("parentchatid") != "-1" {
		e.Parent = strings.Clone(cell("parentchatid"))
	}
	if e.At, err = r.timeOf(cell("timestamp")); err != nil {
		return e, fmt.Errorf("the timestamp %w", err)
	}
	if e.Input, err = r.countOf(cell(f.input)); err != nil {
		return e, fmt.Errorf("the input length %w", err)
	}
	if e.Output, err = r.countOf(cell(f.output)); err != nil {
		return e, fmt.Errorf("the output length %w", err)
	}
	if f.BlockTokens > 0 {
		e.Blocks, err = blocksOf(cell("hashids"))
	}
	return e, err
}

// threeDecimals may be a fraction or thousands, where either sign may stand for either.
var threeDecimals = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)

func (r *traceReader) timeOf(text string) (time.Duration, error) {
	switch {
	case r.format.Unit == 0 || strings.Contains(text, ":"):
		return parseDate(text)
	case r.decimalComma && threeDecimals.MatchString(text):
		return 0, fmt.Errorf("%q could have a fraction or thousands: separate the columns by commas, and write no sign between thousands", text)
	case r.decimalComma:
		text = strings.Replace(text, ",", ".", 1)
	}
	return parseOffset(text, r.format.Unit)
}

func (r *traceReader) countOf(text string) (int, error) {
	if r.decimalComma && strings.HasSuffix(text, ",000") {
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
