package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patternEvents have %s where a JSON string goes.
var patternEvents = map[string]bool{ // whether a second one needs no parsing
	data(`{"id":"c","choices":[{"index":0,"delta":{"content":%s},"finish_reason":null}]}`):                          true,
	data(`{"choices":[{"text":%s}],"usage":{"prompt_tokens":3}}`):                                                   true,
	"event: x\r\ndata: " + `{"choices":[{"delta":{"reasoning":%s}}]}` + "\r\n\r\n":                                  true,
	data(`{"type":"response.output_text.delta","delta":%s}`):                                                        true,
	"event: content_block_delta\n" + data(`{"type":"content_block_delta","delta":{"type":"text_delta","text":%s}}`): true,

	data(`{"choices":[{"index":1,"delta":{"content":%s}}]}`):                  false,
	data(`{"choices":[{"delta":{"reasoning":"r","content":%s}}]}`):            false,
	data(`{"choices":[{"delta":{"content":%s},"finish_reason":"stop"}]}`):     false,
	data(`{"choices":[{"delta":{"content":[{"text":%s}]}}]}`):                 false,
	data(`{"choices":[{"text":%s,"logprobs":[NaN]}]}`):                        false,
	data(`{"choices":[{"text":%s}]}`) + finishEvent:                           false,
	data(`{"choices":[{"text":%s}]}`) + "data: {":                             false,
	`: {"choices":[{"text":"a"}]}` + "\n" + data(`{"choices":[{"text":%s}]}`): false,
}

var allGrammars = append([]func() grammar{func() grammar { return chunks{} }}, typedGrammars...)

// readPushes returns all that came of the pushes, and how many matched a pattern.
func readPushes(g grammar, usePattern bool, pushes ...string) (rec *Record, matched int, err error) {
	s := textStream{rec: &Record{mostChunks: maxChunks, kept: &keptAnswer{}}, grammar: g}
	for i, p := range pushes {
		if !usePattern {
			s.pattern.forget()
		}
		if _, ok := s.pattern.match([]byte(p)); ok {
			matched++
		}
		if err = s.push([]byte(p), arrival{at: Stamp(i + 1), lag: 1, kernel: true}); err != nil || s.done {
			break
		}
	}
	return s.rec, matched, err
}

func TestEventsThatDifferOnlyInTextAreNotParsed(t *testing.T) {
	for event, want := range patternEvents {
		matched := 0
		for _, newGrammar := range allGrammars {
			_, n, _ := readPushes(newGrammar(), true, ": opening\n", fmt.Sprintf(event, `"a"`), fmt.Sprintf(event, `"b\n\"é"`))
			matched += n
		}
		assert.Equal(t, want, matched == 1, event)
	}
}

func FuzzPatternChangesNothing(f *testing.F) {
	texts := []string{`"b"`, `""`, `" "`, `"\n"`, `"\ud83d"`, `"\"`, `"a\x"`, "\"a\nb\"", `null`, `"a","error":"x"`, `"a"}}],"error":[{"a":{"b":"c"`, "\"\xff\""}
	for event := range patternEvents {
		for _, text := range texts {
			f.Add(event, `" "`, text)
		}
	}
	f.Fuzz(func(t *testing.T, event, first, second string) {
		with := func(text string) string { return strings.Replace(event, "%s", text, 1) }
		pushes := []string{": opening\n", with(first), with(second), with(first), with(second), finishEvent}
		for _, newGrammar := range allGrammars {
			want, _, wantErr := readPushes(newGrammar(), false, pushes...)
			got, _, err := readPushes(newGrammar(), true, pushes...)
			require.Equal(t, wantErr, err)
			require.Equal(t, want, got)
		}
	})
}
