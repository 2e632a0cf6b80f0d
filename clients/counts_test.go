package clients

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTokenCounts(t *testing.T) {
	const unchanged = ""
	usage := func(members string) string { return data(`{"usage":{` + members + `}}`) }
	for name, c := range map[string]struct {
		extra, before, usage string
		kept                 string // the usage of a good answer
		failure              string
	}{
		"a billion":                 {usage: `"completion_tokens":1000000000`, failure: "is 1000000000, but the limit was 32, and 1 chunks"},
		"past int64":                {usage: `"completion_tokens":1e999`, failure: "completion_tokens is"},
		"far past the limit":        {usage: `"completion_tokens":100000`, failure: "completion_tokens is"},
		"negative":                  {usage: `"completion_tokens":-2147483648`, failure: "completion_tokens is -2147483648"},
		"none beside output":        {usage: `"prompt_tokens":5,"completion_tokens":0`, failure: "is 0, but 1 chunks"},
		"prompt":                    {usage: `"prompt_tokens":4294967296`, failure: "prompt_tokens is"},
		"cached":                    {usage: `"prompt_tokens_details":{"cached_tokens":1e9}`, failure: "cached_tokens is"},
		"reasoning":                 {usage: `"completion_tokens":1e9,"completion_tokens_details":{"reasoning_tokens":1e9}`, failure: "reasoning_tokens is"},
		"a billion with no limit":   {extra: `{"max_tokens":null}`, usage: `"completion_tokens":1e9`, failure: "completion_tokens is"},
		"a lower limit":             {extra: `{"max_tokens":1}`, usage: `"completion_tokens":100000`, failure: "the limit was 1,"},
		"overshoot":                 {usage: `"completion_tokens":40`},
		"a raised limit":            {extra: `{"max_tokens":100000}`, usage: `"completion_tokens":100000`},
		"a limit of another name":   {extra: `{"n_predict":-1}`, usage: `"completion_tokens":100000`},
		"no limit":                  {extra: `{"max_tokens":null}`, usage: `"completion_tokens":100000`},
		"many choices":              {extra: `{"n":128}`, usage: `"completion_tokens":4096`},
		"the limit is ignored":      {before: strings.Repeat(tokenEvent, 5000), usage: `"completion_tokens":5001`},
		"a prompt less its cache":   {usage: `"prompt_tokens":1,"prompt_tokens_details":{"cached_tokens":900}`, kept: `{"prompt_tokens":1,"cached_tokens":900}`},
		"hidden reasoning":          {usage: `"completion_tokens":9001,"completion_tokens_details":{"reasoning_tokens":9000}`, kept: `{"completion_tokens":9001,"reasoning_tokens":9000}`},
		"only reasoning":            {usage: `"completion_tokens":0,"completion_tokens_details":{"reasoning_tokens":1}`, kept: `{"reasoning_tokens":1}`},
		"all zeros":                 {usage: `"prompt_tokens":0,"completion_tokens":0,"prompt_tokens_details":{"cached_tokens":0}`, kept: `{"cached_tokens":0}`},
		"zeros after a count":       {before: usage(`"completion_tokens":1`), usage: `"completion_tokens":0`, kept: `{"completion_tokens":1}`},
		"minus one":                 {usage: `"prompt_tokens":5,"completion_tokens":-1`, kept: `{"prompt_tokens":5}`},
		"stated only before output": {before: usage(`"prompt_tokens":5,"completion_tokens":0`), kept: `{"prompt_tokens":5}`},
	} {
		t.Run(name, func(t *testing.T) {
			var cfg Config
			if c.extra != "" {
				require.NoError(t, json.Unmarshal([]byte(c.extra), &cfg.ExtraBody))
			}
			client := open(t, "chat", serveAnswer(t, plainHead+c.before+tokenEvent+usage(c.usage)+doneEvent), cfg)
			rec := new(Record)
			rec.Finish(client.Prepare(Request{Prompt: "p", MaxTokens: 32})(t.Context(), rec))
			if c.failure != "" {
				assert.Equal(t, CauseBadCount, rec.Cause)
				assert.Contains(t, rec.Error, c.failure)
				assert.Zero(t, rec.Usage)
				return
			}
			require.Empty(t, rec.Error)
			if c.kept == unchanged {
				c.kept = "{" + c.usage + "}"
			}
			assert.JSONEq(t, c.kept, string(encode(rec.Usage)))
		})
	}
}

func TestReasoningThatIsNotStatedTakesTime(t *testing.T) {
	after := func(wait time.Duration) error {
		rec := Record{Sent: 1, Outputs: []Stamp{Stamp(1).Add(wait)}, Usage: Usage{Completion: new(2000)}}
		return rec.checkCounts(requestSize{limit: 32, choices: 1})
	}
	assert.NoError(t, after(10*time.Second))
	assert.Error(t, after(100*time.Millisecond))
}

func TestTheCountOfATranscript(t *testing.T) {
	url := serveSocket(t, new(heard), created, `{"type":"transcription.done","text":"a","usage":{"completion_tokens":1e9}}`)
	assert.Equal(t, CauseBadCount, ask(open(t, "stt", url, Config{})).Cause)
}
