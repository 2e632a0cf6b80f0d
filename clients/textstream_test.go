package clients

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func data(json string) string  { return "data: " + json + "\n\n" }
func delta(json string) string { return data(`{"choices":[{"delta":` + json + `}]}`) }

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

// eachSecond has part i arrive after i seconds.
func eachSecond(parts ...string) (writes []write) {
	for i, part := range parts {
		writes = append(writes, write{time.Duration(i) * time.Second, part})
	}
	return writes
}

func TestStreamRules(t *testing.T) {
	const tok, done = tokenEvent, doneEvent
	type parts = []string
	for name, c := range map[string]struct {
		parts   parts
		hang    bool
		outputs []float64
		failure string
	}{
		"lone CR":                  {parts: parts{plainHead, strings.ReplaceAll(tok, "\n", "\r"), "data: [DONE]\r\r"}, outputs: []float64{1000}},
		"CR and LF apart":          {parts: parts{plainHead, tok[:len(tok)-2] + "\r", "\n", "\r\n" + done}, outputs: []float64{3000}},
		"two choices in one event": {parts: parts{plainHead, data(`{"choices":[{"delta":{}},{"delta":{"content":"a"}}]}`), done}, outputs: []float64{1000}},
		"one choice outlasts another": {parts: parts{plainHead, finishEvent, tok, tok, tok, tok, tok, tok, tok, done},
			outputs: []float64{2000, 3000, 4000, 5000, 6000, 7000, 8000}},
		"content as a list":    {parts: parts{plainHead, delta(`{"content":[]}`), delta(`{"content":[{"type":"text","text":"a"}]}`), done}, outputs: []float64{2000}},
		"white space, refusal": {parts: parts{plainHead, delta(`{"content":"\n"}`), delta(`{"refusal":"no"}`), delta(`{"tool_calls":[]}`), done}, outputs: []float64{1000, 2000}},
		"null error":           {parts: parts{plainHead, data(`{"error":null,"choices":[{"text":"a"}]}`), done}, outputs: []float64{1000}},
		"Python's floats":      {parts: parts{plainHead, data(`{"choices":[{"text":"NaN","logprobs":[-Infinity,NaN]}]}`), done}, outputs: []float64{1000}},
		"nothing follows DONE": {parts: parts{plainHead, tok + done + tok + data(`{"error":"late"}`)}, outputs: []float64{1000}},
		"unterminated DONE":    {parts: parts{plainHead, tok, "data: [DONE]\n"}, outputs: []float64{1000}, failure: "no finish reason"},
		"finish, then a cut":   {parts: parts{chunkedHead, chunked(tok + finishEvent), "ff\r\ndata"}, outputs: []float64{1000}},
		"finish, then a hang":  {parts: parts{plainHead, tok + finishEvent}, hang: true, outputs: []float64{1000}},
		"finish, then error":   {parts: parts{plainHead, finishEvent, data(`{"error":"late"}`)}, failure: "late"},
		"nested error":         {parts: parts{plainHead, data(`{"error":{"message":"boom","type":"oom"}}`), done}, failure: "server: boom (oom)"},
		"error as a string":    {parts: parts{plainHead, data(`{"error":"boom","error_type":"x"}`), done}, failure: "server: boom"},
		"error as the object":  {parts: parts{plainHead, tok, data(`{"object":"error","message":"boom"}`), done}, outputs: []float64{1000}, failure: "server: boom"},
		"event named error":    {parts: parts{plainHead, "event: error\ndata: boom\n\n", done}, failure: "server: boom"},
		"interim responses":    {parts: parts{"HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n", goodAnswer}, outputs: []float64{2000}},
		"half a chunk":         {parts: parts{chunkedHead, "fff;ext=1\r\n" + tok, done}, outputs: []float64{1000}},
		"bad chunk size":       {parts: parts{chunkedHead, "-1\r\n"}, failure: "malformed chunked"},
		"gzip members":         {parts: parts{"HTTP/1.0 200 OK\r\nContent-Encoding: GZIP\r\n\r\n", gzipped(tok), gzipped(tok), gzipped(done)}, outputs: []float64{1000, 2000}},
		"unknown encoding":     {parts: parts{"HTTP/1.0 200 OK\r\nContent-Encoding: br\r\n\r\n"}, failure: "Content-Encoding br"},
		"refusal that hangs":   {parts: parts{"HTTP/1.0 500 X\r\n\r\n", `{"detail":"boom"}`}, hang: true, failure: "http 500: boom"},
		"not HTTP":             {parts: parts{"SSH-2.0\r\n"}, failure: "not HTTP"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				rec := replay(readTextStream, c.hang, eachSecond(c.parts...)...)
				assert.Equal(t, c.outputs, offsets(rec, rec.Outputs))
				assert.Equal(t, c.failure == "", rec.OK(), rec.Error)
				assert.Contains(t, rec.Error, c.failure)
				assert.Less(t, time.Since(began), 10*time.Second)
			})
		})
	}
}

func TestServerTimings(t *testing.T) {
	for name, c := range map[string]struct{ header, members, want string }{
		"vLLM": {members: `"metrics":{"queue_time_ms":1,"time_to_first_token_ms":2,"generation_time_ms":3,"tokens_per_second":4,"mean_itl_ms":null}`,
			want: `{"queue_wait_ms":1,"prompt_ms":2,"decode_ms":3,"tokens_per_s":4}`},
		"llama.cpp": {members: `"timings":{"prompt_ms":1,"predicted_n":2,"predicted_ms":3,"predicted_per_second":4}`,
			want: `{"prompt_ms":1,"decode_ms":3,"decode_tokens_per_s":4}`},
		"TGI": {header: "X-Queue-Time: 1\r\nX-Inference-Time: 2\r\nX-Total-Time: 4\r\nX-Validation-Time: NaN\r\n",
			want: `{"queue_wait_ms":1,"execution_ms":2,"total_ms":4}`},
		"odd values": {members: `"ttft_ms":null,"total_ms":1e999,"execution_ms":"2","queue_wait_ms":-1`, want: `{"queue_wait_ms":-1}`},
	} {
		rec := replay(readTextStream, false, write{0, "HTTP/1.0 200 OK\r\n" + c.header + "\r\n" + tokenEvent + data("{"+c.members+"}") + doneEvent})
		assert.JSONEq(t, c.want, string(encode(rec.Timings)), name)
	}
}

func BenchmarkTextChunk(b *testing.B) {
	event := []byte(data(`{"id":"c1","object":"chat.completion.chunk","model":"m","choices":[{"index":0,"delta":{"content":"tok "},"finish_reason":null}]}`))
	s := textStream{rec: &Record{mostChunks: maxChunks}, grammar: chunks{}}
	b.ReportAllocs()
	for b.Loop() {
		s.rec.Outputs = s.rec.Outputs[:0]
		_ = s.push(event, arrival{at: 1})
	}
}

func TestChunksAllocateNothing(t *testing.T) {
	const few, many = 10, 410
	withUsage := data(`{"choices":[{"delta":{"content":"a"}}],"usage":{"completion_tokens":1}}`)
	for name, c := range map[string]struct {
		read        reader
		chunk, tail string
	}{
		"text":    {readTextStream, tokenEvent, doneEvent},
		"usage":   {readTextStream, withUsage + strings.Replace(withUsage, "1", "2", 1), doneEvent},
		"choices": {readTextStream, data(`{"choices":[{"index":1,"delta":{"content":" "},"finish_reason":"stop"}]}`), doneEvent},
		"tts":     {readAudio, strings.Repeat("\x00", ttsChunk), "\x00"},
	} {
		allocations := func(chunks int) float64 {
			answer := chunkedHead + strings.Repeat(chunked(c.chunk), chunks) + chunked(c.tail) + lastChunk
			return testing.AllocsPerRun(5, func() { assert.True(t, replay(c.read, false, write{0, answer}).OK()) })
		}
		assert.Less(t, allocations(many)-allocations(few), 35.0, "%s: only the lists of stamps may grow", name)
	}
}
