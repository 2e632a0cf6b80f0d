package clients

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/mockserver"
)

const created = `{"type":"session.created"}`

// heard holds the types of the client's messages.
type heard struct {
	sync.Mutex
	kinds []string
}

// serveSocket plays a script, and then leaves the socket open. A step is a text
// message, "<type" to read up to a message of that type, "#bytes" for a binary
// message, or "close".
func serveSocket(t *testing.T, h *heard, script ...string) string {
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ws, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer ws.Close()
		await := func(kind string) {
			for got := ""; got != kind; {
				_, m, err := ws.ReadMessage()
				if err != nil {
					return
				}
				got = gjson.GetBytes(m, "type").Str
				h.Lock()
				h.kinds = append(h.kinds, got)
				h.Unlock()
			}
		}
		for _, step := range script {
			switch {
			case step == "close":
				return
			case step[0] == '<':
				await(step[1:])
			case step[0] == '#':
				_ = ws.WriteMessage(websocket.BinaryMessage, []byte(step[1:]))
			default:
				_ = ws.WriteMessage(websocket.TextMessage, []byte(step))
			}
		}
		await("nothing")
	}))
	t.Cleanup(srv.Close)
	return srv.URL
}

func TestRealtimeTTSAsOpenAISpeaksIt(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		var h heard
		rec := ask(open(t, "realtime_tts", serveSocket(t, &h, created, "<session.update",
			`{"type":"session.updated","session":{"audio":{"output":{"format":{"rate":16000}}}}}`, "<response.create",
			"not JSON", `{"type":"response.output_audio_transcript.delta","delta":"words"}`,
			`{"type":"response.output_audio.delta","delta":""}`, `{"type":"response.output_audio.delta","delta":"AAA="}`,
			`{"type":"response.audio.delta","delta":"AA\/AAA=="}`, `{"type":"response.output_audio.done"}`,
			`{"type":"response.done","response":{"status":"completed"}}`), cfg))
		require.Empty(t, rec.Error)
		assert.Equal(t, []int32{2, 4}, rec.OutputBytes)
		assert.Equal(t, 16000, rec.SampleRate)
		assert.False(t, rec.RateAssumed)
		assert.Equal(t, 1, rec.SkippedEvents)
		h.Lock()
		defer h.Unlock()
		assert.Equal(t, []string{"session.update", "conversation.item.create", "conversation.item.create", "response.create"}, h.kinds)
	})
}

func TestVajraAsVLLMOmniSpeaksIt(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		start, done := `{"type":"audio.start","sample_rate":22050}`, `{"type":"audio.done","error":false}`
		rec := ask(open(t, "vajra_tts_stream", serveSocket(t, new(heard),
			"<input.text", start, "#abcd", "#", done, "<input.done", `{"type":"new"}`, start, "#ab", done, `{"type":"session.done"}`), cfg))
		require.Empty(t, rec.Error)
		assert.Equal(t, []int32{4, 2}, rec.OutputBytes)
		assert.Equal(t, 22050, rec.SampleRate)
		require.Len(t, rec.Inputs, 2)
		assert.Equal(t, time.Millisecond, rec.Inputs[1].Due.Sub(rec.Inputs[0].Due))
	})
}

func TestSTTAsVLLMSpeaksIt(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		says := func(text string) string { return `{"type":"transcription.delta","delta":"` + text + `"}` }
		rec := ask(open(t, "stt", serveSocket(t, new(heard), created, "<input_audio_buffer.append",
			says(""), says("[STREAMING_PAD] [STREAMING_WORD]"), says("[STREAMING_WORD] one"), "<input_audio_buffer.commit", says(" two"),
			`{"type":"transcription.done","text":"","usage":{"completion_tokens":4}}`), cfg))
		require.Empty(t, rec.Error)
		assert.Equal(t, []int{2, 2, 4}, []int{len(rec.Others), len(rec.Outputs), rec.OutputTokens()})
		assert.Equal(t, 5*time.Millisecond, rec.InputAudio)
		require.Len(t, rec.Inputs, 3)
		assert.Equal(t, rec.Inputs[0].Sent, rec.Origin())
		for i, in := range rec.Inputs {
			assert.Equal(t, time.Duration(i)*2*time.Millisecond, in.Due.Sub(rec.Inputs[0].Due), "playing speed")
			assert.GreaterOrEqual(t, in.Sent, in.Due)
		}
	})
}

func TestFailuresOnAWebSocket(t *testing.T) {
	for _, c := range []struct{ pathway, step, want string }{
		{"realtime_tts", `{"type":"error","error":{"message":"boom"}}`, "server: boom"},
		{"realtime_tts", `{"type":"response.done","response":{"status":"failed","status_details":{"error":{"message":"boom"}}}}`, "server: boom"},
		{"realtime_tts", `{"type":"response.done","response":{"status":"incomplete","status_details":{"reason":"boom"}}}`, "server: boom"},
		{"realtime_tts", `{"type":"response.done","response":{"status":"cancelled"}}`, "server: cancelled"},
		{"vajra_tts_stream", `{"type":"error","message":"boom"}`, "server: boom"},
		{"vajra_tts_stream", `{"type":"audio.done","error":true}`, CauseServer},
		{"vajra_tts_stream", `{"type":"session.done"}`, CauseNoOutput},
		{"vajra_tts_stream", "#" + strings.Repeat("x", maxEvent+1), "a message is past the limit of 8 MiB"},
		{"stt", `{"type":"error","error":"boom","code":"invalid_audio"}`, "server: boom"},
		{"stt", `{"type":"transcription.done","text":"[STREAMING_PAD]"}`, CauseNoOutput},
		{"stt", "close", CauseIncomplete},
	} {
		assert.Contains(t, ask(open(t, c.pathway, serveSocket(t, new(heard), created, c.step), Config{})).Error, c.want, c.pathway)
	}
	assert.Contains(t, ask(open(t, "stt", serveSocket(t, new(heard), `{"type":"hello"}`), Config{})).Error, "not session.created")

	rec := ask(open(t, "stt", serveAnswer(t, "HTTP/1.0 403 X\r\n\r\n"+`{"detail":"no entry"}`), Config{}))
	assert.Equal(t, "http 403: no entry", rec.Error)
	assert.Equal(t, http.StatusForbidden, rec.Status)
}

func TestTypesOfAudio(t *testing.T) {
	answer := func(kind string) *Record {
		return replay(readAudio, false, write{0, "HTTP/1.0 200 OK\r\nContent-Type: " + kind + "\r\n\r\n" + `{"error":"boom"}`})
	}
	for kind, rate := range map[string]int{"": 24000, "audio/pcm": 24000, "audio/L16; rate=8000": 8000, "audio/mpeg": 0} {
		assert.Empty(t, answer(kind).Error, kind)
		assert.Equal(t, rate, answer(kind).SampleRate, kind)
	}
	assert.Contains(t, answer("application/json").Error, "application/json, not audio: boom")
	assert.False(t, replay(readAudio, false, write{0, chunkedHead + chunked(strings.Repeat("x", 2000))}).OK(), "a cut body")
}

func TestTheRateOfSpeech(t *testing.T) {
	for name, c := range map[string]struct {
		header, body string
		rate         int
		assumed      bool
	}{
		"not stated":     {rate: 24000, assumed: true},
		"header":         {header: "x-audio-sample-rate: 44100\r\n", rate: 44100},
		"stereo":         {header: "x-audio-sample-rate: 44100\r\nx-audio-channels: 2\r\n", rate: 88200},
		"media type":     {header: "Content-Type: audio/pcm; rate=8000; channels=2\r\n", rate: 16000},
		"nonsense":       {header: "x-audio-sample-rate: NaN\r\nx-audio-channels: -1\r\n", rate: 24000, assumed: true},
		"WAV":            {body: wavHead, rate: 16000},
		"WAV and header": {header: "x-audio-channels: 2\r\n", body: wavHead, rate: 16000},
	} {
		rec := replay(readAudio, false, write{0, "HTTP/1.0 200 OK\r\n" + c.header + "\r\n" + c.body + "sound."})
		assert.Equal(t, c.rate, rec.SampleRate, name)
		assert.Equal(t, c.assumed, rec.RateAssumed, name)
	}
	for pathway, script := range map[string][]string{
		"vajra_tts_stream": {`{"type":"audio.start"}`, "#ab", `{"type":"session.done"}`},
		"realtime_tts":     {`{"type":"response.audio.delta","delta":"AAA="}`, `{"type":"response.done","response":{"status":"completed"}}`},
	} {
		assert.True(t, ask(open(t, pathway, serveSocket(t, new(heard), script...), Config{})).RateAssumed, pathway)
	}
}

func TestTheMockStatesItsRate(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		srv, err := mockserver.Listen(mockserver.Config{PortableClock: cfg.PortableClock})
		require.NoError(t, err)
		defer srv.Close()
		for _, p := range Pathways() {
			rec := ask(open(t, p.Name, srv.URL, cfg))
			assert.Empty(t, rec.Error, p.Name)
			assert.False(t, rec.RateAssumed, p.Name)
		}
	})
}

func TestAMessageAllocatesOnlyInGorilla(t *testing.T) {
	const few, many = 10, 410
	for _, p := range slices.DeleteFunc(Pathways(), func(p Pathway) bool { return !p.Paced }) {
		allocations := func(chunks int) float64 {
			s := mockserver.Schedule{Chunks: chunks}
			srv, err := mockserver.Listen(mockserver.Config{TTS: s, STT: s})
			require.NoError(t, err)
			defer srv.Close()
			c := open(t, p.Name, srv.URL, Config{Model: "m"})
			return testing.AllocsPerRun(5, func() { assert.Len(t, ask(c).Outputs, chunks) })
		}
		assert.Less(t, (allocations(many)-allocations(few))/(many-few), 1.5, "%s: gorilla makes one reader for each message", p.Name)
	}
}
