package mockserver

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	must "github.com/stretchr/testify/require"
)

func TestChatChunksAreThoseOfARealServer(t *testing.T) {
	const request = `{"model":"m","messages":[{"role":"user","content":"a b"}],"max_tokens":4,"stream":true,"stream_options":{"include_usage":true}}`
	type chunk struct {
		ID, Object, Model string
		Created           int64
		Usage             struct {
			Tokens int `json:"completion_tokens"`
		}
	}
	for _, cfg := range []Config{{}, {Engine: &Engine{}}} {
		answer := serve(New(cfg), http.MethodPost, "/v1/chat/completions", request).Body.String()
		events := strings.Split(strings.TrimSuffix(answer, "\n\ndata: [DONE]\n\n"), "\n\n")
		must.Len(t, events, 5)
		chunks := make([]chunk, len(events))
		for i, event := range events {
			assert.GreaterOrEqual(t, len(event), 200)
			must.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(event, "data: ")), &chunks[i]))
			assert.Equal(t, chunks[0].ID, chunks[i].ID)
			assert.Equal(t, []string{"chat.completion.chunk", Model}, []string{chunks[i].Object, chunks[i].Model})
			assert.Positive(t, chunks[i].Created)
		}
		assert.Regexp(t, "^chatcmpl-[0-9a-f]{32}$", chunks[0].ID)
		assert.Equal(t, 4, chunks[4].Usage.Tokens)
	}
}

func TestAnAnswerOverTLSOutlastsAFullSocket(t *testing.T) {
	const chunks = 30_000 // more than two sockets hold
	srv, err := Listen(Config{TLS: true, TTS: Schedule{Chunks: chunks}})
	must.NoError(t, err)
	defer srv.Close()
	roots := x509.NewCertPool()
	roots.AddCert(srv.Certificate)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	resp, err := client.Post(srv.URL+"/v1/audio/speech", "application/json", strings.NewReader(`{"model":"m","voice":"v","input":"p","response_format":"pcm"}`))
	must.NoError(t, err)
	defer resp.Body.Close()
	awaitStall(t, srv.Handler)
	size, err := io.Copy(io.Discard, resp.Body)
	must.NoError(t, err)
	assert.EqualValues(t, chunks*1024, size)
}
