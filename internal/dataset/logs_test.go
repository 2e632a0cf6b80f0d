package dataset_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/dataset"
)

func twoEntries(format string, first, second any) string {
	return fmt.Sprintf(format, first) + "\n" + fmt.Sprintf(format, second) + "\n"
}

func TestATraceUnderAnyNamesAndUnits(t *testing.T) {
	const mooncake = `{"timestamp":%v,"input_length":1200,"output_length":7}`
	const usage = "timestamp,prompt_tokens,completion_tokens\n"
	for text, rd := range map[string]dataset.Reader{
		twoEntries(mooncake, 1700000000, 1700000240):                                                     {},
		twoEntries(mooncake, 1700000000000, 1700000240000):                                               {},
		twoEntries(mooncake, 1700000000000000000, 1700000240000000000):                                   {},
		twoEntries(mooncake, 900000000, 240900000000):                                                    {Unit: time.Nanosecond},
		twoEntries(mooncake, 0, 240):                                                                     {Unit: time.Second},
		usage + twoEntries("%v,1200,7", 10, 250):                                                         {},
		usage + twoEntries("%v,1200,7", "2026-01-01 00:00:00 +0000", "2026-01-01 01:04:00 +0100"):        {},
		usage + twoEntries("%v,1200,7", "01/Jan/2026:00:00:00 +0000", "2026-01-01 00:04:00.0 +0000 UTC"): {},
		"Start (ms);N In;n_out\n" + twoEntries("%v;1200;7", 0, 240000):                                   {Columns: config.Columns{Time: "Start (ms)", Input: "n_in", Output: "N_OUT"}},
		twoEntries(`{"startTime":%v,"r":{"usage":{"in":1200}},"out":"[7]"}`, 0.5, 240.5):                 {Columns: config.Columns{Time: "startTime", Input: "r.usage.in", Output: "out.0"}},
	} {
		entries, errs := entriesOf(t, rd.Trace, text)
		require.Empty(t, errs, text)
		require.Len(t, entries, 2, text)
		assert.Equal(t, 4*time.Minute, (entries[1].At - entries[0].At).Round(time.Millisecond), text)
		assert.Equal(t, []int{1200, 7}, []int{entries[1].Input, entries[1].Output}, text)
		assert.NoError(t, rd.CheckColumns(), text)
	}
}

func TestATimeOnAnotherClockIsRefusedByItsLine(t *testing.T) {
	for times, want := range map[string]string{
		"1700000000000 1700000001000 0 1700000002000": "line 3: the timestamp 0 is too far from 1700000001000",
		"0 1700000000000":          `line 2: the timestamp 1700000000000 is too far from 0, that of .*line 1,`,
		"0 1700000000":             "line 2: .* too far",
		"1700000000 1700000001000": "line 2: .* too far",
		`"2026-01-01T00:00:00Z" "1970-01-01T00:00:00Z"`: "line 2: .* too far",
	} {
		var text string
		for at := range strings.FieldsSeq(times) {
			text += `{"timestamp":` + at + `,"input_length":9,"output_length":1,"prompt":"Hi"}` + "\n"
		}
		_, ofTrace := entriesOf(t, new(dataset.Reader).Trace, text)
		_, ofRequests := entriesOf(t, new(dataset.Reader).Requests, text)
		for _, errs := range [][]string{ofTrace, ofRequests} {
			require.Len(t, errs, 1, times)
			assert.Regexp(t, want, errs[0])
		}
	}
}

func TestARefusalNamesTheSettingThatWouldHelp(t *testing.T) {
	for _, text := range []string{"ts,n_in,n_out\n1,2,3", `{"ts":1,"n_in":2,"n_out":3}`, `{"arrived_at":1,"input_length":2,"output_length":3}`} {
		_, errs := entriesOf(t, new(dataset.Reader).Trace, text)
		require.Len(t, errs, 1, text)
		assert.Contains(t, errs[0], "serving.columns")
	}
	rd := dataset.Reader{Columns: config.Columns{Session: "conv"}}
	entriesOf(t, rd.Requests, `{"prompt":"Hi","thread_id":1}`)
	assert.ErrorContains(t, rd.CheckColumns(), `names "conv" for the session, and no entry has that, or can use it; they have "prompt" (1), "thread_id" (1)`)
}

func TestAnEntryWithNoNamedLengthsFailedWhenItWasRecorded(t *testing.T) {
	rd := dataset.Reader{Columns: config.Columns{Input: "usage.in", Output: "usage.out"}}
	entries, errs := entriesOf(t, rd.Trace, `{"usage":null}`+"\n"+`{"usage":{"in":9,"out":1}}`)
	require.Empty(t, errs)
	assert.Equal(t, []int{0, 9}, []int{entries[0].Input, entries[1].Input})
}

func TestOnlyALastLineWithNoEndMayBreakOff(t *testing.T) {
	const line, table = `{"timestamp":0,"input_length":9,"output_length":1}` + "\n", "timestamp,input_length,output_length\n0,9,1\n"
	for text, cut := range map[string]string{
		line + line[:20]: "line 2", line + `{"a":"` + "é"[:1]: "line 2", table + "5,9": "line 3",
		line + line[:20] + "\n": "", line[:20]: "", line + line[:20] + "\n" + line: "", table + "5,9\n": "", line + "{broken": "",
	} {
		var rd dataset.Reader
		_, errs := entriesOf(t, rd.Trace, text)
		assert.Equal(t, cut, rd.CutLine, text)
		assert.Equal(t, cut != "", errs == nil, text)
	}
}

func TestWhatIsSentOfALog(t *testing.T) {
	const asked, messages = `[{"role":"user","content":"a"}]`, `"messages":[{"role":"user","content":"a"}]`
	for text, c := range map[string]struct {
		columns    config.Columns
		body, uses string
	}{
		`{` + messages + `,"response":{"a":1},"metadata":{"b":1},"headers":{"c":1},"api_key":"k","delay":5,"output_tokens":9,"top_k":3,"team":"x","model":"m"}`: {
			body: `{` + messages + `,"top_k":3,"model":"m"}`,
			uses: `output from "output_tokens" (1); sent "messages" (1), "top_k" (1); replaced "model" (1); left out "response" (1), "metadata" (1), "headers" (1), "api_key" (1), "delay" (1); unknown, and left out "team" (1)`},
		`{"id":7,` + messages + `,"Our_Knob":1}`:                                                {body: `{` + messages + `,"Our_Knob":1}`},
		`{` + messages + `,"seed":1,"extra":{"seed":2,"latency":3},"extra_body":{"my_key":4}}`:  {body: `{` + messages + `,"seed":2,"my_key":4}`},
		fmt.Sprintf(`{"status":200,"body":%q}`, "{"+messages+"}"):                               {body: `{` + messages + `}`, uses: `body from "body" (1); sent "messages" (1); left out "status" (1)`},
		`{"req":{` + messages + `,"top_p":1}}`:                                                  {config.Columns{Prompt: "req.messages"}, `{` + messages + `,"top_p":1}`, ""},
		`{"req":{` + messages + `}}`:                                                            {config.Columns{Prompt: "req"}, `{` + messages + `}`, ""},
		`{"chat":` + asked + `,"prompt":"v2","team":1}`:                                         {config.Columns{Prompt: "chat"}, `{` + messages + `}`, ""},
		"Log\nText;Temperature;N\n2024;0.5;9\n":                                                 {config.Columns{Prompt: "text", Output: "n"}, `{"temperature":0.5,"prompt":"2024"}`, ""},
		"request\n\"" + strings.ReplaceAll("{"+messages+"}", `"`, `""`) + "\"\n":                {config.Columns{Body: "request"}, `{` + messages + `}`, ""},
		`{"metadata":{"a":1},"max_thinking_tokens":1,"adapter_id":2,"max_time":3,"prompt":"a"}`: {body: `{"max_thinking_tokens":1,"adapter_id":2,"max_time":3,"prompt":"a"}`},
		`{"text":"{\"input\":\"a\"}"}`:                                                          {config.Columns{Prompt: "text"}, `{"prompt":"{\"input\":\"a\"}"}`, ""},
		`{"prompt":[1, 2]}`:                                                                     {body: `{"prompt":[1,2]}`},
	} {
		rd := dataset.Reader{Columns: c.columns}
		entries, errs := entriesOf(t, rd.Requests, text)
		require.Empty(t, errs, text)
		require.Len(t, entries, 1, text)
		assert.Equal(t, c.body, entries[0].Body, text)
		assert.Contains(t, rd.Uses(), c.uses)
		assert.NoError(t, rd.CheckColumns(), text)
	}
}

func TestMessagesThatEndInAnAnswer(t *testing.T) {
	const talk = `"messages":[{"role":"system","content":"s"},{"role":"user","content":"1"},{"role":"assistant","content":"a"},{"role":"user","content":"2"},{"role":"assistant","content":"b"}]`
	const look = `{"role":"user","content":[{"type":"image_url"}]}`
	read := func(rd dataset.Reader, text string) dataset.Request {
		entries, errs := entriesOf(t, rd.Requests, text)
		require.Empty(t, errs, text)
		return entries[0]
	}
	for _, text := range []string{`{"id":1,` + talk + `}`, `{"conversation":[{"system":"s","human":"1","assistant":"a"},{"User":"2","bot":"b"}]}`} {
		assert.Equal(t, dataset.Conversation{System: "s", Turns: []string{"1", "2"}}, read(dataset.Reader{}, text).Conversation)
	}
	assert.Equal(t, `{"messages":[`+look+`]}`, read(dataset.Reader{}, `[`+look+`,{"role":"assistant","content":"a"}]`).Body, "it keeps its image")
	assert.Regexp(t, `"2"}\]}$`, read(dataset.Reader{}, `{"session_id":1,"timestamp":1,`+talk+`}`).Body, "one call of a session")
	assert.True(t, read(dataset.Reader{}, `{"max_tokens":9,`+talk+`}`).Continues)
	prefill := read(dataset.Reader{}, `{"continue_final_message":true,`+talk+`}`)
	assert.True(t, prefill.Body != "" && !prefill.Continues)
	assert.Equal(t, `{"id":1,`+talk+`}`, read(dataset.Reader{AsBefore: true}, `{"id":1,`+talk+`}`).Recorded)
}

func TestPromptsUnderAnotherName(t *testing.T) {
	for name, text := range map[string]string{"p.jsonl": `{"q":{"User Query":"Hi"},"text":"no"}`, "p.csv": "text,q.user_query\nno,Hi", "p.txt": "q.user_query\nHi"} {
		file, err := dataset.Prompts(write(t, name, text), "q.user_query", 9)
		require.NoError(t, err, name)
		assert.Equal(t, []string{"Hi"}, file.Prompts, name)
	}
}

func TestAPipeCanBeReadAgain(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs /dev/fd")
	}
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	go func() {
		defer w.Close()
		fmt.Fprint(w, strings.Repeat(`{"prompt":"`+strings.Repeat("a", 1000)+`"}`+"\n", 3000))
	}()
	for _, most := range []int{5, 3000, 4000} {
		n := 0
		for _, err := range new(dataset.Reader).Requests(fmt.Sprint("/dev/fd/", r.Fd())) {
			require.NoError(t, err)
			if n++; n == most {
				break
			}
		}
		assert.Equal(t, min(most, 3000), n)
	}
}

func FuzzTraceWithColumns(f *testing.F) {
	f.Add("ts;in;out;conv;wait\n1700000000;2;3;a;\n;4;5;a;1,5\n9", "ts", "in")
	f.Add(`{"t":"2026-01-01 00:00:00 +0000","u":{"n":2},"out":3,"hash_ids":[1]}`+"\n"+`{"t":0,"u":"{\"n\":1}","out":null}`, "t", "u.n")
	f.Fuzz(func(t *testing.T, text, timeColumn, inputColumn string) {
		rd := dataset.Reader{Columns: config.Columns{Time: timeColumn, Input: inputColumn, Output: "out", Session: "conv", Delay: "wait"}}
		entries, _ := entriesOf(t, rd.Trace, text)
		var last time.Duration
		for _, e := range entries {
			require.GreaterOrEqual(t, min(e.Input, e.Output, int(e.At), int(e.Delay)), 0)
			require.True(t, e.Timed || e.At == 0)
			if e.Timed && last != 0 && rd.Members[dataset.AsTime].Sum() == len(entries) {
				require.Less(t, (e.At - last).Abs(), 366*24*time.Hour)
			}
			last = e.At
		}
	})
}
