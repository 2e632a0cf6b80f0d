package clients

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/mockserver"
)

func TestAnEchoedSecretReachesNoError(t *testing.T) {
	const secret = "zq9Xw-0123456789abcdef"
	const refused = "HTTP/1.0 401 X\r\n\r\n"
	for place, c := range map[string]struct {
		user string
		cfg  Config
	}{
		"key":            {cfg: Config{APIKey: secret}},
		"key, from file": {cfg: Config{APIKey: secret + "\n"}},
		"header":         {cfg: Config{Headers: http.Header{"X-Auth": {"Token " + secret}}}},
		"password":       {user: "me:" + secret + "@"},
		"token as user":  {user: secret + "@"},
	} {
		for echo, answer := range map[string]string{
			"refusal":             refused + `{"error":{"message":"bad key ` + secret + `!"}}`,
			"event":               plainHead + data(`{"error":"`+secret+`"}`),
			"not HTTP":            secret + "\r\n\r\n",
			"redirect":            "HTTP/1.0 302 X\r\nLocation: /?key=" + secret + "\r\n\r\n",
			"cut by the server":   refused + "bad key " + secret[:12],
			"cut in an upgrade":   refused + strings.Repeat(".", 1024-12) + secret,
			"cut in the text":     refused + strings.Repeat(".", maxErrorText-64-12) + secret,
			"cut in a large body": refused + strings.Repeat(" ", maxErrorBody-12) + secret,
		} {
			url := strings.Replace(serveAnswer(t, answer), "//", "//"+c.user, 1)
			for _, pathway := range []string{"chat", "stt"} {
				rec := ask(open(t, pathway, url, c.cfg))
				require.NotEmpty(t, rec.Error)
				assert.NotContains(t, rec.Error, secret[:5], "%s, %s, %s", place, echo, pathway)
			}
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	var visits atomic.Int64
	elsewhere := serveRaw(t, func(peer) { visits.Add(1) })
	url := serveAnswer(t, "HTTP/1.1 307 X\r\nContent-Length: 0\r\nLocation: "+elsewhere+"\r\n\r\n")
	for _, p := range Pathways() {
		assert.Contains(t, ask(open(t, p.Name, url, Config{APIKey: "secret"})).Error, "http 307: a redirect to "+elsewhere)
	}
	assert.Zero(t, visits.Load())
}

func TestEveryPathwayOverTLSWithAPrivateCA(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		srv := httptest.NewUnstartedServer(mockserver.New(mockserver.Config{}))
		srv.EnableHTTP2, srv.Config.ErrorLog = true, log.New(io.Discard, "", 0)
		srv.StartTLS()
		t.Cleanup(srv.Close)
		assert.Contains(t, ask(open(t, "chat", srv.URL, cfg)).Error, "cannot connect: TLS handshake")

		cfg.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		cfg.TLS.RootCAs.AddCert(srv.Certificate())
		for _, p := range Pathways() {
			assert.Empty(t, ask(open(t, p.Name, srv.URL, cfg)).Error, p.Name)
		}
	})
}

func TestWhatIsSent(t *testing.T) {
	type request struct{ path, auth, id, body string }
	sent := make(chan request, 1)
	srv := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent <- request{r.URL.Path, r.Header.Get("Authorization"), r.Header.Get(IDHeader), string(body)}
	}))
	t.Cleanup(srv.Close)
	for _, suffix := range []string{"", "/", "/v1", "/v1/", "/v1/chat/completions"} {
		ask(open(t, "chat", srv.URL+"/api"+suffix, Config{Model: "m", APIKey: "k", SendID: true, Pinned: true,
			ExtraBody: map[string]json.RawMessage{"top_k": []byte("null"), "seed": []byte("1")}}))
		got := <-sent
		assert.Equal(t, request{"/api/v1/chat/completions", "Bearer k", "7", got.body}, got)
		assert.JSONEq(t, `{"model":"m","stream":true,"stream_options":{"include_usage":true},"max_tokens":512,"temperature":0,
			"ignore_eos":true,"seed":1,"messages":[{"role":"user","content":"One two three four. Five six."}]}`, got.body)
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	const url = "http://127.0.0.1"
	for want, c := range map[string]struct {
		pathway string
		cfg     Config
	}{
		"unknown pathway":    {"chats", Config{URL: url}},
		"the URL must":       {"chat", Config{URL: "me:hunter2@127.0.0.1"}},
		`"a" is not JSON`:    {"chat", Config{URL: url, ExtraBody: map[string]json.RawMessage{"a": []byte("{")}}},
		"needs Config.Audio": {"stt", Config{URL: url}},
		"may be negative":    {"stt", Config{URL: url, Audio: []byte{0, 0}, SegmentBytes: -1}},
	} {
		_, err := New(c.pathway, c.cfg)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
