package clients

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A streamCase is a file of testdata/streams/cases.
type streamCase struct {
	Name, Endpoint, End string
	Status              int
	Headers             map[string]string
	Writes              []struct {
		At     int `json:"at_ms"`
		Data   string
		Base64 []byte
	}
	Expect map[string]json.RawMessage
}

func streamCases(t testing.TB) (cases []streamCase) {
	files, err := filepath.Glob("../testdata/streams/cases/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		cases = append(cases, readJSONFile[streamCase](t, file))
	}
	return cases
}

func readJSONFile[T any](t testing.TB, file string) (v T) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &v))
	return v
}

// onWire returns the response in chunked framing.
func (c streamCase) onWire() []write {
	head := fmt.Sprintf("HTTP/1.1 %d X\r\nTransfer-Encoding: chunked\r\n", c.Status)
	for name, value := range c.Headers {
		head += name + ": " + value + "\r\n"
	}
	writes := []write{{0, head + "\r\n"}}
	for _, w := range c.Writes {
		writes = append(writes, write{time.Duration(w.At) * time.Millisecond, chunked(w.Data + string(w.Base64))})
	}
	if c.End == "close" {
		writes[len(writes)-1].data += lastChunk
	}
	return writes
}

func (c streamCase) check(t *testing.T, rec *Record, exactTimes bool) {
	first := func(stamps []Stamp) *float64 {
		if len(stamps) == 0 {
			return nil
		}
		return new(slices.Min(offsets(rec, stamps)))
	}
	got := map[string][]byte{
		"outcome": encode(map[bool]string{true: "ok", false: "failed"}[rec.OK()]),
		"ttft_ms": encode(first(rec.Outputs)), "ttfc_ms": encode(first(slices.Concat(rec.Outputs, rec.Others))),
		"chunks": encode(len(rec.Outputs)), "output_tokens": encode(rec.OutputTokens()),
		"prompt_tokens": encode(rec.Usage.Prompt), "cached_tokens": encode(rec.Usage.Cached),
	}
	for key, want := range c.Expect {
		switch {
		case key == "error_contains":
			assert.Contains(t, string(encode(rec.Error)), strings.Trim(string(encode(want)), `"`))
		case strings.HasSuffix(key, "_ms") && !exactTimes:
			assert.Equal(t, string(want) == "null", string(got[key]) == "null", key)
		default:
			assert.JSONEq(t, string(want), string(got[key]), "%s; error %q", key, rec.Error)
		}
	}
}

func TestCasesWithExactTimes(t *testing.T) {
	for _, c := range streamCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { c.check(t, replay(readTextStream, c.End == "hang", c.onWire()...), true) })
		})
	}
}

func TestCasesOverASocket(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		for _, c := range streamCases(t) {
			t.Run(c.Name, func(t *testing.T) { checkOverASocket(t, c, cfg, 0) })
		}
	})
}

func checkOverASocket(t *testing.T, c streamCase, cfg Config, pause time.Duration) {
	url := serveRaw(t, func(p peer) {
		p.request()
		for _, w := range c.onWire() {
			p.send(w.data)
			time.Sleep(pause)
		}
		if c.End != "abort" {
			p.awaitClose()
		}
	})
	limit := 30 * time.Second
	if c.End == "hang" {
		limit = time.Second
	}
	rec := askWithin(open(t, c.Endpoint, url, cfg), limit)
	c.check(t, rec, false)
	assert.True(t, slices.IsSorted(slices.Concat([]Stamp{rec.Sent}, rec.Outputs, []Stamp{rec.Ended})))
	assert.Equal(t, c.End == "hang", rec.Cause == CauseTimeout)
}

// recording returns a response of llama.cpp, cut as it came off the socket.
func recording(t *testing.T, name string) (writes []write) {
	base := "../testdata/streams/real/llamacpp/" + name
	data, err := os.ReadFile(base + ".http")
	require.NoError(t, err)
	for _, r := range readJSONFile[struct{ Reads [][2]float64 }](t, base+".json").Reads {
		writes, data = append(writes, write{time.Duration(r[0] * 1e6), string(data[:int(r[1])])}), data[int(r[1]):]
	}
	require.Empty(t, data)
	return writes
}

func TestRecordingsOfLlamaCpp(t *testing.T) {
	for name, want := range map[string]struct {
		chunks         int
		ttft           float64
		prompt, cached int
		failure        string
	}{
		"chat_stream_cold":          {chunks: 8, ttft: 115, prompt: 1024, cached: 7},
		"chat_stream_warm":          {chunks: 8, ttft: 9, prompt: 1024, cached: 1023},
		"chat_stream_progress":      {ttft: 152},
		"chat_stream_no_usage":      {chunks: 8},
		"chat_stream_ignore_eos":    {chunks: 8},
		"chat_stream_one_token":     {chunks: 1, ttft: 11.598, prompt: 128, cached: 7},
		"completions_stream":        {chunks: 8, prompt: 1024, cached: 1},
		"completions_nonstream":     {chunks: 1, ttft: 215.736, prompt: 1024, cached: 1},
		"unknown_model":             {chunks: 8},
		"chat_stream_immediate_eos": {failure: CauseNoOutput},
		"chat_nonstream":            {failure: "not a stream of events"},
		"responses_stream_cold":     {failure: CauseIncomplete},
		"messages_stream_cold":      {failure: CauseIncomplete},
		"context_overflow":          {failure: "exceed_context_size_error"},
		"malformed_json":            {failure: "http 500"},
		"loading_chat":              {failure: "http 503: Loading model"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				read := readTextStream
				if name == "completions_nonstream" {
					read = asWhole(readChunk)
				}
				rec := replay(read, false, recording(t, name)...)
				if want.failure != "" {
					assert.Contains(t, rec.Error, want.failure)
					return
				}
				require.True(t, rec.OK(), rec.Error)
				if want.chunks > 0 {
					assert.Len(t, rec.Outputs, want.chunks)
				}
				if want.ttft > 0 {
					assert.InDelta(t, want.ttft, offsets(rec, rec.Outputs)[0], 1)
				}
				if want.prompt > 0 {
					assert.Equal(t, []*int{&want.prompt, &want.cached}, []*int{rec.Usage.Prompt, rec.Usage.Cached})
				}
				assert.Equal(t, name == "chat_stream_no_usage", rec.Usage.Completion == nil)
				assert.NotNil(t, rec.Timings.Prompt)
				assert.Equal(t, rec.OutputTokens() == 1, rec.Timings.DecodeTokensPerS == nil, "one token has no rate")
			})
		})
	}
}

func TestModels(t *testing.T) {
	names, err := open(t, "chat", serveAnswer(t, recording(t, "models")[0].data), Config{}).Models(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"tiny"}, names)
}
