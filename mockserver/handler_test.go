package mockserver

import (
	"context"
	"encoding/json"
	"go/build"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	must "github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	_ "github.com/tarebench/tare/internal/settings"
)

const (
	completionsPath = "/v1/completions"
	streamed        = `{"model":"m","prompt":"p","stream":true}`
)

// onEveryServer runs test under httptest and under Listen, on both clocks.
func onEveryServer(t *testing.T, cfg Config, test func(t *testing.T, h *Handler, url string)) {
	for _, name := range []string{"tuned", "portable"} {
		cfg.PortableClock = name == "portable"
		t.Run("httptest/"+name, func(t *testing.T) {
			h := New(cfg)
			srv := httptest.NewServer(h)
			defer srv.Close()
			test(t, h, srv.URL)
		})
		t.Run("Listen/"+name, func(t *testing.T) {
			srv, err := Listen(cfg)
			must.NoError(t, err)
			defer srv.Close()
			test(t, srv.Handler, srv.URL)
		})
	}
}

func newClient(t *testing.T, pathway, url string) *clients.Builtin {
	c, err := clients.New(pathway, clients.Config{URL: url, Model: Model, SendID: true,
		SegmentWords: 1, SegmentGap: time.Millisecond, Audio: clients.Tone(2*time.Millisecond, 16000), SegmentBytes: 32})
	must.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func ask(ctx context.Context, c *clients.Builtin, id int) (rec clients.Record) {
	rec.Finish(c.Prepare(clients.Request{ID: id, Prompt: "one two"})(ctx, &rec))
	return rec
}

func serve(h *Handler, method, path, body string, header ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	h.ServeHTTP(w, r)
	return w
}

func TestEveryPathwayKeepsItsSchedule(t *testing.T) {
	for _, chunks := range []int{1, 4} {
		s := Schedule{First: 2 * time.Millisecond, Gap: time.Millisecond, Chunks: chunks}
		onEveryServer(t, Config{Text: s, TTS: s, STT: s}, func(t *testing.T, h *Handler, url string) {
			id := 0
			for _, p := range clients.Pathways() {
				c, chunks := newClient(t, p.Name, url), chunks
				switch {
				case !p.Streams:
					chunks = 1
				case p.Name == "messages": // which always states a limit
					chunks = 2
					c = newClientWithLimit(t, p.Name, url, chunks)
				}
				for range 2 { // the second is on the same connection
					got := ask(t.Context(), c, id)
					must.Empty(t, got.Error, p.Name)
					booked, start := h.Records()[id], h.Records()[id].Received
					assert.Equal(t, Record{id, p.Name, start, booked.Start, booked.Sent, booked.Inputs, 0}, booked)
					assert.GreaterOrEqual(t, start, Stamp(got.Sent))
					assert.Equal(t, p.Paced, booked.Start != 0)
					if p.Paced {
						start = booked.Start
						assert.Len(t, booked.Inputs, 2)
					}
					must.Len(t, booked.Sent, chunks)
					must.Len(t, got.Outputs, chunks)
					for i, sent := range booked.Sent {
						assert.GreaterOrEqual(t, time.Duration(sent-start), s.Due(i), "never early")
						assert.GreaterOrEqual(t, Stamp(got.Outputs[i]), sent-Stamp(20*time.Microsecond), "stamped before the write")
					}
					id++
				}
			}
		})
	}
}

func TestWrongRequestsAreRefused(t *testing.T) {
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"POST", "/v1/v1/completions", streamed, 404, "no such path"},
		{"GET", completionsPath, "", 405, "wants POST"},
		{"POST", completionsPath, "{", 400, "not the JSON"},
		{"POST", completionsPath, "{}", 400, "a model; a prompt"},
		{"POST", completionsPath, `{"model":"m","prompt":"p","max_tokens":0}`, 400, "a length limit"},
		{"POST", "/v1/chat/completions", `{"model":"m","messages":[{"content":"p"}]}`, 400, "a role"},
		{"POST", "/v1/responses", `{"model":"m","input":"p","max_output_tokens":15}`, 400, "at least 16"},
		{"POST", "/v1/messages", `{"model":"m","messages":[{"role":"system","content":"p"}]}`, 400, "anthropic-version; max_tokens; the role user or assistant"},
		{"POST", "/v1/embeddings", `{"model":"m","input":["p",""]}`, 400, "no input that is empty"},
		{"POST", "/v1/audio/speech", `{"model":"m","voice":"v","input":"p","response_format":"mp3"}`, 400, "response_format"},
		{"GET", "/v1/realtime", "", 426, "is a WebSocket"},
		{"GET", "/v1/realtime?model=", "", 404, "no such path"},
	} {
		h := New(Config{})
		w := serve(h, c.method, c.path, c.body)
		assert.Equal(t, c.status, w.Code, c.want)
		assert.Contains(t, w.Body.String(), c.want)
		assert.True(t, json.Valid(w.Body.Bytes()))
		assert.Empty(t, h.Records())
	}
	assert.Equal(t, 415, serve(New(Config{}), "POST", completionsPath, streamed, "Content-Type", "text/plain").Code)
	assert.Equal(t, 404, serve(New(Config{Only: "chat"}), "POST", completionsPath, streamed).Code)
}

func TestWrongMessagesAreRefused(t *testing.T) {
	const (
		vajraPath = "/v1/audio/speech/stream"
		config    = `{"type":"session.config","response_format":"pcm","stream_audio":true}`
		update    = `{"type":"session.update","model":"m"}`
		commit    = `{"type":"input_audio_buffer.commit"}`
		odd       = `{"type":"input_audio_buffer.append","audio":"AA=="}`
	)
	onEveryServer(t, Config{}, func(t *testing.T, _ *Handler, url string) {
		for want, script := range map[string][]string{
			"session.config first": {vajraPath, `{"type":"input.text","text":"a"}`},
			"input before its end": {vajraPath, config, `{"type":"input.done"}`},
			"does not belong":      {vajraPath, config, config},
			"a JSON text message":  {vajraPath, "hello"},
			"session.update first": {"/v1/realtime?model=m", `{"type":"response.create"}`},
			"with a model first":   {"/v1/realtime", commit},
			"a commit to start":    {"/v1/realtime", update, odd},
			"whole 16-bit samples": {"/v1/realtime", update, commit, odd},
			"final true":           {"/v1/realtime", update, commit, commit},
		} {
			ws, _, err := websocket.DefaultDialer.Dial("ws"+url[4:]+script[0], nil) //nolint:bodyclose // the body is in memory
			must.NoError(t, err)
			for _, m := range script[1:] {
				must.NoError(t, ws.WriteMessage(websocket.TextMessage, []byte(m)))
			}
			var last []byte
			for _, m, err := ws.ReadMessage(); err == nil; _, m, err = ws.ReadMessage() {
				last = m
			}
			_ = ws.Close()
			assert.Contains(t, string(last), `"type":"error"`)
			assert.Contains(t, string(last), want)
		}
	})
}

func TestTheRecordsEndpoint(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		h := New(Config{Text: Schedule{First: time.Second, Gap: time.Second / 2, Chunks: 2}, PortableClock: true})
		for _, id := range []string{"7", "", "x", "7"} {
			serve(h, "POST", completionsPath, streamed, "X-Tare-Request-Id", id)
		}
		var book map[string]struct {
			ID       int             `json:"request_id"`
			Received float64         `json:"server_recv_time"`
			Sent     []float64       `json:"server_send_times"`
			Inputs   json.RawMessage `json:"input_recv_times"`
			Start    json.RawMessage `json:"response_start_time"`
			Repeats  int
		}
		must.NoError(t, json.Unmarshal(serve(h, "GET", "/preflight/records", "").Body.Bytes(), &book))
		must.Len(t, book, 3)
		r := book["7"]
		assert.Equal(t, []int{7, -1, -2, 1}, []int{r.ID, book["-1"].ID, book["-2"].ID, r.Repeats})
		assert.InDeltaSlice(t, []float64{r.Received + 1, r.Received + 1.5}, r.Sent, 1e-6)
		assert.InDelta(t, 3, r.Received-book["-1"].Received, 1e-6, "the later request replaces the earlier")
		assert.Equal(t, "[] null", string(r.Inputs)+" "+string(r.Start))

		again, err := readRecords(serve(h, "GET", "/preflight/records", "").Body)
		must.NoError(t, err)
		assert.Len(t, again, 3, "reading clears nothing")
		assert.Equal(t, "ok", serve(h, "GET", "/health", "").Body.String())
	})
}

func TestAHangUpLeavesAPartialRecord(t *testing.T) {
	s := Schedule{Gap: time.Hour, Chunks: 3}
	onEveryServer(t, Config{Text: s, TTS: s, STT: s}, func(t *testing.T, h *Handler, url string) {
		for id, p := range slices.DeleteFunc(clients.Pathways(), func(p clients.Pathway) bool { return !p.Streams }) {
			ctx, hangUp := context.WithCancel(t.Context())
			c, cause := newClient(t, p.Name, url), make(chan string)
			go func() { cause <- ask(ctx, c, id).Cause }()
			assert.Eventually(t, func() bool { r := h.Records(); return len(r) > id && len(r[id].Sent) > 0 }, 10*time.Second, time.Millisecond)
			hangUp()
			assert.Equal(t, clients.CauseInterrupted, <-cause)
			assert.Len(t, h.Records()[id].Sent, 1)
		}
	})
}

func TestAClientThatStopsReadingHoldsUpNoOther(t *testing.T) {
	const chunks = 30_000 // more than two sockets hold
	onEveryServer(t, Config{TTS: Schedule{Chunks: chunks}}, func(t *testing.T, h *Handler, url string) {
		resp, err := http.Post(url+"/v1/audio/speech", "application/json", strings.NewReader(`{"model":"m","voice":"v","input":"p","response_format":"pcm"}`))
		must.NoError(t, err)
		defer resp.Body.Close()
		awaitStall(t, h)
		assert.Empty(t, ask(t.Context(), newClient(t, "chat", url), 1).Error)
		assert.Less(t, len(h.Records()[0].Sent), chunks)

		size, err := io.Copy(io.Discard, resp.Body)
		must.NoError(t, err)
		assert.EqualValues(t, chunks*1024, size)
	})
}

// awaitStall returns when the first answer has stopped getting on.
func awaitStall(t *testing.T, h *Handler) {
	before := 0
	must.Eventually(t, func() bool {
		was := before
		before = len(h.Records()[0].Sent)
		return was > 0 && was == before
	}, 20*time.Second, 20*time.Millisecond)
}

func TestSharesNoParserWithClients(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	must.NoError(t, err)
	assert.NotContains(t, pkg.Imports, "github.com/tarebench/tare/clients")
	assert.NotContains(t, pkg.Imports, "github.com/tidwall/gjson")
}

func newClientWithLimit(t *testing.T, pathway, url string, tokens int) *clients.Builtin {
	limit := map[string]json.RawMessage{"max_tokens": json.RawMessage(strconv.Itoa(tokens))}
	c, err := clients.New(pathway, clients.Config{URL: url, Model: Model, SendID: true, ExtraBody: limit})
	must.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}
