package clients

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/escape"
)

func withDelta(members string) string { return `{"choices":[{"delta":{` + members + `}}]}` }

func TestWhichEventsAreOutput(t *testing.T) {
	const (
		finish    = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
		completed = `{"type":"response.completed","response":{"status":"completed"}}`
		arguments = `{"type":"response.function_call_arguments.done","arguments":"{}"}`
		callDone  = `{"type":"response.output_item.done","item":{"type":"function_call","arguments":"{}"}}`
		ended     = `{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`
	)
	content := withDelta(`"content":"a"`)
	for name, c := range map[string]struct {
		read    reader
		events  []string
		outputs []float64
		unknown string
	}{
		"reasoning in details":        {readTextStream, []string{withDelta(`"reasoning_details":[{"type":"reasoning.text","text":"a"}]`), withDelta(`"reasoning_details":[{"type":"reasoning.encrypted","data":"a"}]`), content, finish}, []float64{1, 3}, ""},
		"the same reasoning twice":    {readTextStream, []string{withDelta(`"reasoning_details":[{"text":"a"}],"reasoning":"a"`), finish}, []float64{1}, ""},
		"thinking":                    {readTextStream, []string{withDelta(`"thinking":"a"`), withDelta(`"thinking":"b"`), content, finish}, []float64{1, 2, 3}, "thinking"},
		"pieces under any name":       {readTextStream, []string{withDelta(`"x":"a"`), withDelta(`"x":"b"`), withDelta(`"x":"c"`), content, finish}, []float64{1, 2, 3, 4}, "x"},
		"a label":                     {readTextStream, []string{withDelta(`"role":"assistant","agent":"a"`), withDelta(`"agent":"a","content":"a"`), finish}, []float64{2}, "agent"},
		"labels that sound like text": {readTextStream, []string{withDelta(`"content_type":"text","context":"c"`), content, finish}, []float64{2}, "context"},
		"a call with no deltas":       {readResponses, []string{arguments, callDone, callDone, completed}, []float64{1, 3}, ""},
		"a call with deltas":          {readResponses, []string{`{"type":"response.function_call_arguments.delta","delta":"{}"}`, arguments, callDone, completed}, []float64{1}, ""},
		"all in the last event":       {readResponses, []string{`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"a"}]}]}}`}, []float64{1}, ""},
		"a tool with no input":        {readMessages, []string{`{"type":"content_block_start","content_block":{"type":"tool_use","input":{}}}`, `{"type":"content_block_stop"}`, ended}, []float64{2}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rec := replay(c.read, false, events(c.events...)...)
				require.Empty(t, rec.Error)
				assert.Equal(t, c.outputs, offsets(rec, rec.Outputs))
				assert.Equal(t, c.unknown, rec.Unknown)
			})
		})
	}
}

func TestAMessageWithANullStopReasonWasAborted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rec := replay(readMessages, false, events(`{"type":"content_block_delta","delta":{"type":"text_delta","text":"a"}}`,
			`{"type":"message_delta","delta":{"stop_reason":null}}`, `{"type":"message_stop"}`)...)
		assert.Equal(t, CauseAborted, rec.Cause)
	})
}

func TestACountThatTheAnswerRefutesIsNotUsed(t *testing.T) {
	const details = `,"completion_tokens_details":{"reasoning_tokens":%d}`
	for name, c := range map[string]struct {
		reasoning, content int
		text, usage        string
		want               int
	}{
		"the total has both":       {60, 20, "ab", `20,"total_tokens":85` + fmt.Sprintf(details, 60), 80},
		"little reasoning":         {2, 20, "ab", `20,"total_tokens":27` + fmt.Sprintf(details, 2), 22},
		"only the total shows":     {30, 10, "ab", `20,"total_tokens":85`, 80},
		"only the chunks show":     {60, 20, "ab", `20`, 80},
		"a count of each chunk":    {0, 20, "ab", `1`, 20},
		"as it should be":          {60, 20, "ab", `81,"total_tokens":86` + fmt.Sprintf(details, 60), 81},
		"a chunk for a name":       {0, 21, "ab", `20`, 20},
		"an estimate":              {20, 0, "ab", `20,"total_tokens":25` + fmt.Sprintf(details, 21), 20},
		"hidden, beside the count": {0, 20, "ab", `20,"total_tokens":85` + fmt.Sprintf(details, 60), 20},
		"letters of any script":    {0, 40, "語", `18`, 18},
		"letter by letter":         {0, 80, "a", `20`, 20},
	} {
		body := strings.Repeat(data(withDelta(`"reasoning_content":"ab"`)), c.reasoning) + strings.Repeat(data(withDelta(`"content":"`+c.text+`"`)), c.content) +
			data(`{"usage":{"prompt_tokens":5,"completion_tokens":`+c.usage+`}}`) + doneEvent
		rec := new(Record)
		require.NoError(t, open(t, "chat", serveAnswer(t, plainHead+body), Config{}).Prepare(Request{MaxTokens: 20})(t.Context(), rec), name)
		assert.Equal(t, c.want, rec.OutputTokens(), name)
		assert.Equal(t, !strings.HasPrefix(c.usage, fmt.Sprint(c.want)), rec.Refuted != nil, name)
	}
}

func TestAnotherModelIsMarked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct{ Prompt string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&req))
		fmt.Fprint(w, data(`{"model":"","choices":[]}`)+data(`{"model":"`+req.Prompt+`","choices":[{"text":"a"}]}`)+doneEvent)
	}))
	defer server.Close()
	client := open(t, "completions", server.URL, Config{})
	for _, c := range [][3]string{{"", "gpt-4o", ""}, {"", "azure/GPT-4o-2024-08-06", ""}, {"", "gpt-4o-mini", "gpt-4o"}, {"lora", "lora", ""}} {
		rec := new(Record)
		require.NoError(t, client.Prepare(Request{Model: c[0], Prompt: c[1]})(t.Context(), rec))
		assert.Equal(t, c[1:], []string{rec.Model, rec.InPlaceOf})
	}
}

func TestWhichNamesAreOfOneModel(t *testing.T) {
	assert.True(t, isSameModel("claude-x-20250929", "us.anthropic.claude-x-20250929-v1:0"))
	assert.True(t, isSameModel("/models/m.gguf", "m"))
	assert.False(t, isSameModel("/models/70b/model.gguf", "/models/8b/model.gguf"))
	assert.False(t, isSameModel("gpt-4o-2024-08-06", "gpt-4o-2024-05-13"))
}

func TestReasoningIsUnseenOnlyIfTheTextHasNoRoomForIt(t *testing.T) {
	for _, c := range []struct{ chunks, bytes, want int }{{16, 4, 24}, {4, 16, 24}, {10, 16, 0}, {40, 4, 0}} {
		rec := Record{Outputs: make([]Stamp, c.chunks), textBytes: c.chunks * (c.bytes + 2), Usage: Usage{Completion: new(40), Reasoning: new(24)}}
		assert.Equal(t, c.want, rec.unseenTokens(), c)
	}
}

func TestReasoningBesideTheCountIsNotTakenFromIt(t *testing.T) {
	for total, want := range map[int]int{228: 40, 268: 0} {
		rec := Record{Outputs: make([]Stamp, 20), textBytes: 20 * 17, totalTokens: total, Usage: Usage{Prompt: new(128), Completion: new(100), Reasoning: new(40)}}
		assert.Equal(t, want, rec.unseenTokens(), total)
	}
}

func TestEachRareOutputIsMarked(t *testing.T) {
	for _, delta := range []string{`"reasoning_details":[{"text":"a"}]`, `"thinking":"a"`} {
		body := strings.Repeat(data(withDelta(delta)), 4) + tokenEvent + doneEvent
		rec := new(Record)
		require.NoError(t, open(t, "chat", serveAnswer(t, plainHead+body), Config{}).Prepare(Request{MaxTokens: 90})(t.Context(), rec))
		require.Len(t, rec.Outputs, 5)
		assert.Equal(t, rec.Outputs[:4], rec.RareOutputs, delta)
	}
}

func TestASummaryOfReasoningIsToldFromTheReasoning(t *testing.T) {
	for chunks, want := range map[int]int{10: 10, 70: 0} {
		body := strings.Repeat(data(withDelta(`"reasoning":"abcd"`)), chunks) + strings.Repeat(tokenEvent, 20) +
			data(`{"usage":{"completion_tokens":90,"completion_tokens_details":{"reasoning_tokens":70}}}`) + doneEvent
		rec := new(Record)
		require.NoError(t, open(t, "chat", serveAnswer(t, plainHead+body), Config{}).Prepare(Request{MaxTokens: 90})(t.Context(), rec))
		assert.Equal(t, []int{want, 7 * want}, []int{rec.SummaryChunks, rec.UnseenTokens})
	}
}

func TestALargeBatchOfVectorsIsRead(t *testing.T) {
	entry := `{"embedding":"` + strings.Repeat("A", 4*3072*4/3) + `"}`
	rec := replay(readVectors(1024), false, write{0, plainHead + `{"data":[` + strings.Join(slices.Repeat([]string{entry}, 1024), ",") + "]}"})
	assert.Empty(t, rec.Error)
}

func FuzzVectors(f *testing.F) {
	for _, vector := range []string{"[1,-2e-3]", "[null,null]", `"AA=="`, `["a"]`, "[[]]", "[[1]]", `{"a":1}`, "7"} {
		f.Add(vector)
	}
	f.Fuzz(func(t *testing.T, vector string) {
		rec := replay(readVectors(1), false, write{0, plainHead + `{"data":[{"embedding":` + vector + "}]}"})
		var numbers []*float64
		if json.Unmarshal([]byte(vector), &numbers) == nil {
			require.Equal(t, len(numbers) > 0 && !slices.Contains(numbers, nil), rec.OK(), rec.Error)
		} else if json.Valid([]byte(vector)) && rec.OK() {
			require.Regexp(t, `^\s*("|\[[-+\d.eE,\s\[\]]+$)`, vector)
		}
	})
}

// fuzzGrammar holds that an answer has one outcome however it is split, and that a good one is whole.
func fuzzGrammar(f *testing.F, read reader, seeds ...[]string) {
	for i, seed := range seeds {
		f.Add(strings.Join(seed, "\n"), uint64(i))
	}
	f.Fuzz(func(t *testing.T, lines string, seed uint64) {
		writes := []write{{0, plainHead + "data: " + strings.ReplaceAll(lines, "\n", "\n\ndata: ") + "\n\n"}}
		rec := replay(read, false, writes...)
		require.Equal(t, content(rec), content(replayPolled(read, false, splinter(writes, seed)...)))
		require.True(t, slices.IsSorted(rec.Outputs))
		require.LessOrEqual(t, max(rec.WholeChunks, rec.UnknownChunks, rec.reasoningChunks), len(rec.Outputs))
		if rec.OK() && rec.checkCounts(requestSize{choices: 1}) == nil {
			require.False(t, clearlyMore(len(rec.Outputs), 8*rec.OutputTokens()))
			require.Less(t, rec.UnseenTokens, rec.OutputTokens())
		}
	})
}

func FuzzResponses(f *testing.F) {
	fuzzGrammar(f, readResponses,
		[]string{`{"type":"response.output_text.delta","delta":"a"}`, `{"type":"response.completed","response":{"model":"m","usage":{"output_tokens":1,"total_tokens":3,"output_tokens_details":{"reasoning_tokens":2}}}}`},
		[]string{`{"type":"response.x_text.delta","delta":"a"}`, `{"type":"response.output_item.done","item":{"type":"reasoning","summary":[{"text":"a"}]}}`, `{"type":"response.incomplete"}`})
}

func FuzzMessages(f *testing.F) {
	fuzzGrammar(f, readMessages,
		[]string{`{"type":"content_block_delta","delta":{"type":"text_delta","text":"a"}}`, `{"type":"message_stop"}`},
		[]string{`{"type":"content_block_start","content_block":{"type":"tool_use"}}`, `{"type":"content_block_stop"}`, `{"type":"content_block_delta","delta":{"type":"x","content":"a"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":9,"output_tokens_details":{"thinking_tokens":5}}}`})
}

func TestAPageOfHTMLIsOneLine(t *testing.T) {
	const page = "<html>\r\n<head><title>413 Too Large</title><style>p{}</style></head>\r\n<body>\r\n<center><h1>413 Too Large</h1></center>\r\n<hr><center>nginx &amp; co</center>\r\n</body>\r\n</html>"
	assert.Equal(t, "413 Too Large: nginx & co", escape.ServerWords(page))
	assert.Equal(t, "expected <eos> here", escape.ServerWords(`{"error":"expected <eos>\n  here"}`))
}

func TestABodyIsFreedWhileTheServerStalls(t *testing.T) {
	const size = 32 << 20
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // a part of it is as good
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	live := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	before := live()
	call := open(t, "chat", server.URL, Config{CallOnce: true}).Prepare(Request{Prompt: strings.Repeat("a", size)})
	require.Greater(t, live(), before+size/2)
	go func() {
		_ = call(t.Context(), new(Record)) // it ends with the test
		runtime.KeepAlive(call)
	}()
	assert.Eventually(t, func() bool { return live() < before+size/2 }, 30*time.Second, 250*time.Millisecond)
}

func TestVectorsAreCheckedHoweverTheyAreSplit(t *testing.T) {
	const answer = `{"note":"\"embedding\":[7]","data":[{"embedding" : [1e-05, -2]},{"embedding":"QUJD\/w=="},{"embedding":[[1],[2]]},` +
		`{"embedding":[1,null]},{"embedding":[1,<b>502</b>]},{"embedding":"no vector"},{"embedding":[]},{"object":"embedding","x":[5]}]}`
	const want = `{"note":"\"embedding\":[7]","data":[{"embedding" : [1]},{"embedding":"1"},{"embedding":[1]},` +
		`{"embedding":[]},{"embedding":[]},{"embedding":""},{"embedding":[]},{"object":"embedding","x":[5]}]}`
	for size := 1; size <= len(answer); size++ {
		var f vectorFilter
		for piece := range slices.Chunk([]byte(answer), size) {
			_, _ = f.Write(piece)
		}
		assert.Equal(t, want, string(f.kept), size)
	}
}
