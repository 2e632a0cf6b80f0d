package released_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// The requests are written out, since a client of the present build would follow a
// change of the mock.
const (
	chatBody        = `{"model":"tare-mock","messages":[{"role":"user","content":"hello"}],"stream":true,"max_tokens":2}`
	completionsBody = `{"model":"tare-mock","prompt":"hello","max_tokens":2}`
	speechBody      = `{"model":"tare-mock","voice":"alloy","input":"hello","response_format":"pcm"}`
)

// A conversation is what a client sends on a WebSocket, and the types of the
// messages that it gets.
type conversation struct{ send, want []string }

var conversations = map[string]conversation{
	"/v1/realtime?model=tare-mock": {
		send: []string{
			`{"type":"session.update","session":{"type":"realtime","output_modalities":["audio"],"audio":{"output":{"format":{"type":"audio/pcm","rate":24000}}}}}`,
			`{"type":"conversation.item.create","item":{"type":"message","role":"user","content":[{"type":"input_text","text":"hello"}]}}`,
			`{"type":"response.create","response":{"output_modalities":["audio"]}}`,
		},
		want: []string{"session.updated", "response.created", "response.output_audio.delta", "response.output_audio.done", "response.done"},
	},
	"/v1/audio/speech/stream": {
		send: []string{
			`{"type":"session.config","response_format":"pcm","stream_audio":true}`,
			`{"type":"input.text","text":"hello"}`,
			`{"type":"input.done"}`,
		},
		want: []string{"audio.start", "audio.done", "session.done"},
	},
	"/v1/realtime": {
		send: []string{
			`{"type":"session.update","model":"tare-mock"}`,
			`{"type":"input_audio_buffer.commit"}`,
			`{"type":"input_audio_buffer.append","audio":"AAAAAA=="}`,
			`{"type":"input_audio_buffer.commit","final":true}`,
		},
		want: []string{"session.created", "transcription.delta", "transcription.done"},
	},
}

// startMock runs tare mock until the test ends, and returns the URLs that it prints.
func startMock(t *testing.T, flags ...string) (mocks, engine string) {
	t.Helper()
	args := append([]string{"mock", "--addr=127.0.0.1:0"}, flags...)
	cmd := testsupport.NewUser(t).Command(testsupport.TareBinary(t), args...)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed when the test ends
	urls := map[string]string{}
	lines := bufio.NewScanner(out)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "ready") {
		name, url, _ := strings.Cut(lines.Text(), ":")
		urls[name] = strings.TrimSpace(url)
	}
	require.NotEmpty(t, urls["mocks"])
	require.NotEmpty(t, urls["engine"])
	return urls["mocks"], urls["engine"]
}

func fetch(t *testing.T, method, url, body string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Tare-Request-Id", "7")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, resp.StatusCode, "%s %s: %s", method, url, answer)
	return string(answer)
}

func (c conversation) hold(t *testing.T, url string) {
	t.Helper()
	socket, _, err := websocket.DefaultDialer.Dial(url, nil) //nolint:bodyclose // the body is in memory
	require.NoError(t, err, url)
	defer socket.Close()
	require.NoError(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
	for _, message := range c.send {
		require.NoError(t, socket.WriteMessage(websocket.TextMessage, []byte(message)))
	}
	for _, kind := range c.want {
		var message []byte
		for !strings.Contains(string(message), `"`+kind+`"`) {
			_, message, err = socket.ReadMessage()
			require.NoError(t, err, "%s sent no %s", url, kind)
		}
	}
}

func TestMockKeepsItsRoutes(t *testing.T) {
	t.Parallel()
	mocks, engine := startMock(t, "--text.server_ttfc_ms=1", "--tts.server_ttfc_ms=1", "--stt.server_ttfc_ms=1",
		"--tts.num_response_chunks=2", "--stt.num_response_chunks=2")
	for _, url := range []string{mocks, engine} {
		assert.Equal(t, "ok", fetch(t, http.MethodGet, url+"/health", ""))
		assert.Contains(t, fetch(t, http.MethodGet, url+"/v1/models", ""), `"tare-mock"`)
		assert.Regexp(t, `(?s)data: .*"content".*data: \[DONE\]`, fetch(t, http.MethodPost, url+"/v1/chat/completions", chatBody))
		assert.Contains(t, fetch(t, http.MethodGet, url+"/preflight/records", ""), `"request_id":7`)
		assert.Contains(t, fetch(t, http.MethodPost, url+"/v1/completions", completionsBody), `"text"`)
	}
	assert.Len(t, fetch(t, http.MethodPost, mocks+"/v1/audio/speech", speechBody), 2*1024)
	for path, c := range conversations {
		c.hold(t, strings.Replace(mocks, "http", "ws", 1)+path)
	}
	book := fetch(t, http.MethodGet, mocks+"/preflight/records", "")
	for _, field := range strings.Fields("request_id pathway server_recv_time response_start_time server_send_times input_recv_times repeats") {
		assert.Contains(t, book, `"`+field+`":`)
	}
}
