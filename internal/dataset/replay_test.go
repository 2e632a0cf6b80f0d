package dataset_test

import (
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/dataset"
)

// entriesOf reads a file with this text, and returns its good entries and its errors.
func entriesOf[E any](t *testing.T, read func(string) iter.Seq2[E, error], text string) (entries []E, errs []string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	for e, err := range read(path) {
		if err != nil {
			require.ErrorContains(t, err, path)
			errs = append(errs, strings.TrimPrefix(err.Error(), path+": "))
		} else {
			entries = append(entries, e)
		}
	}
	return entries, errs
}

func TestTraceFormats(t *testing.T) {
	for text, format := range map[string]string{
		`{"timestamp":0,"input_length":9,"output_length":1,"hash_ids":[1]}` + "\n" + `{"timestamp":1500,"input_length":1200,"output_length":7,"hash_ids":[1,2,3]}`: "Mooncake",
		`[{"Timestamp":"10","Input_Length":9,"Output_Length":1},` + "\n" + `{"Timestamp":1510.0,"Input_Length":"1200","Output_Length":7.0}]`:                       "Mooncake",
		`{"chat_id":1,"parent_chat_id":-1,"timestamp":2.25,"input_length":9,"output_length":1}` + "\n" +
			`{"chat_id":2,"parent_chat_id":1,"timestamp":3.75,"input_length":1200,"output_length":7}`: "Qwen-Bailian",
		"TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-11-16 18:15:46.6805900,9,1\r\n2023-11-16 18:15:48.1805900,1200,7":                "Azure",
		"My trace\n\ngenerated tokens;context_tokens;timestamp\n1;9;16.11.2023 23:59:59\n;;\n7;1.200;17.11.2023 00:00:00,5\n":             "Azure",
		"TIMESTAMP,ContextTokens,GeneratedTokens\n2024-05-10 00:00:00+00:00,9,1\n2024-05-10T02:00:01.5+02:00,\"1,200\",7":                 "Azure",
		"Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n5,GPT-4,9,1,10,API log\n6.5,ChatGPT,1200,7,1207,API log\n": "BurstGPT",
		"sep=;\nTimestamp;Request tokens;Response tokens\n5;9;1\nTimestamp;Request tokens;Response tokens\n6,5;1200;7\n":                  "BurstGPT",
	} {
		entries, errs := entriesOf(t, new(dataset.Reader).Trace, text)
		require.Empty(t, errs, text)
		require.Len(t, entries, 2, text)
		e := entries[1]
		assert.Equal(t, format, e.Format.Name, text)
		assert.Equal(t, 1500*time.Millisecond, e.At-entries[0].At, text)
		assert.Equal(t, []int{1200, 7}, []int{e.Input, e.Output}, text)
	}
}

func TestABadTraceEntryIsNamedByItsLine(t *testing.T) {
	const (
		line  = `{"timestamp":0,"input_length":9,"output_length":1}` + "\n"
		azure = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
		burst = "Timestamp;Request tokens;Response tokens\n"
	)
	for text, want := range map[string]string{
		line + "\n{broken\n" + line:                                  "line 3: not valid JSON",
		line + `{"timestamp":1,"input_length":-9,"output_length":1}`: `line 2: the input length "-9" is not a count`,
		line + `{"timestamp":1,"input_length":9}`:                    `line 2: it has "timestamp", "input_length": want the lengths`,
		strings.Replace(line, "}", `,"hash_ids":7}`, 1):              "line 1: hash_ids is",
		"[\n" + line + ",\n{\n}]":                                    "line 4, entry 2: it has no members",
		azure + "11/12/2023 18:15:46,9,1":                            `line 2: the timestamp "11/12/2023 18:15:46" is not a date with its year first`,
		azure + "15:46.7,9,1":                                        "line 2: the timestamp",
		azure + "45246.76,9,1":                                       "line 2: the timestamp",
		azure + "2023-11-16 18:15:46,1,200,7":                        "line 2: the row has 4 cells",
		azure + "2023-11-16 18:15:46,9":                              "line 2: the output length",
		burst + "1.234;9;1":                                          "could have a fraction or thousands",
		burst + "1;374,000;1":                                        "could be two counts",
		"time,in,out\n1,2,3":                                         "neither JSON nor the header of a trace",
		"":                                                           "the file is empty",
	} {
		_, errs := entriesOf(t, new(dataset.Reader).Trace, text)
		require.Len(t, errs, 1, text)
		assert.Contains(t, errs[0], want)
	}
}

func TestRequestEntries(t *testing.T) {
	const messages = `[{"role":"user","content":"a  b"}]`
	for text, want := range map[string]dataset.Request{
		messages: {Body: `{"messages":` + messages + "}"},
		`{"Messages": ` + messages + `, "z": 1.50, "max_tokens": 5.0, "session_id": 7, "timestamp": "1970-01-01T00:00:02Z"}`: {
			Body: `{"messages":` + messages + `,"z":1.50,"max_tokens":5}`, HasLimit: true, Timing: dataset.Timing{Session: "7", Timed: true, At: 2 * time.Second}},
		`{"custom_id":"1","url":"/v1/completions","timestamp":1.5,"body":{"prompt":"Hi","output_length":3}}`: {
			Body: `{"prompt":"Hi"}`, URL: "/v1/completions", MaxTokens: 3, Exact: true, Timing: dataset.Timing{Timed: true, At: 1500 * time.Millisecond}},
		`{"id":"x","conversations":[{"from":"system","value":"S"},{"from":"gpt","value":"0"},{"from":"human","value":"1"},{"from":"gpt","value":"2"},{"from":"human","value":"3"}]}`: {
			Conversation: dataset.Conversation{System: "S", Turns: []string{"1", "3"}}},
		`{"turns":["1","2"],"max_tokens":9,"tools":[1]}`: {Conversation: dataset.Conversation{Turns: []string{"1", "2"}}, MaxTokens: 9, Ignored: []string{`"tools"`}},
		`{"turns":[{"from":"me","value":"1"},"2"]}`:      {Conversation: dataset.Conversation{Turns: []string{"2"}}, Ignored: []string{`turns of "me"`}},
		`{"conversations":[]}`:                           {Skip: "conversations with no user turn"},
	} {
		for _, file := range []string{text, "[\n" + text + "\n]"} {
			entries, errs := entriesOf(t, new(dataset.Reader).Requests, file)
			require.Empty(t, errs, file)
			require.Len(t, entries, 1, file)
			entries[0].Where, entries[0].Recorded = nil, ""
			assert.Equal(t, want, entries[0], file)
		}
	}
}

func TestABadRequestIsNamedByItsLineAndMoreFollow(t *testing.T) {
	const good = `{"prompt":"Hi"}` + "\n"
	for bad, want := range map[string]string{
		`{"prompt":`:                               "not valid JSON",
		`{"question":"Hi"}`:                        "want a request body",
		`"Hi"`:                                     "want a request body",
		`{"prompt":["a","b"]}`:                     "prompt is not a string",
		`{"messages":[]}`:                          "messages is not a list",
		`{"messages":[{"from":"human"}]}`:          `message 1 has no "role"`,
		`{"prompt":"Hi","max_tokens":"a"}`:         "max_tokens is",
		`{"prompt":"Hi","timestamp":100000000000}`: "set serving.time_unit",
	} {
		entries, errs := entriesOf(t, new(dataset.Reader).Requests, good+bad+"\n"+good)
		assert.Len(t, entries, 2, bad)
		require.Len(t, errs, 1, bad)
		assert.Regexp(t, "^line 2: .*"+regexp.QuoteMeta(want), errs[0])
	}
}

func FuzzTraceAndRequests(f *testing.F) {
	f.Add(`{"timestamp":0,"input_length":9,"output_length":1,"hash_ids":[1],"prompt":"Hi"}`)
	f.Add("Timestamp,Request tokens,Response tokens\n1,2,3")
	f.Add(`[{"body":{"messages":[{"role":"user"}]}},{"turns":["a",{"text":"b"}]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		traced, _ := entriesOf(t, new(dataset.Reader).Trace, text)
		for _, e := range traced {
			require.GreaterOrEqual(t, min(e.Input, e.Output, int(e.At)), 0)
		}
		requests, _ := entriesOf(t, new(dataset.Reader).Requests, text)
		for _, r := range requests {
			require.True(t, r.Skip != "" || r.Turns != nil || json.Valid([]byte(r.Body)), r.Body)
		}
	})
}
