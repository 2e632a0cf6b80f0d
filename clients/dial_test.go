package clients

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func quietServer(t *testing.T) *httptest.Server {
	srv := httptest.NewUnstartedServer(http.NotFoundHandler())
	srv.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(srv.Close)
	return srv
}

func trusting(srv *httptest.Server) Config {
	roots := x509.NewCertPool()
	roots.AddCert(srv.Certificate())
	return Config{TLS: &tls.Config{RootCAs: roots}}
}

func TestAServerThatSpeaksOnlyHTTP2(t *testing.T) {
	const want = "speaks only HTTP/2"
	requireInList := func(t *testing.T, url string, cfg Config) {
		_, err := open(t, "chat", url, cfg).List(t.Context())
		require.ErrorContains(t, err, want)
	}
	t.Run("it sends its settings", func(t *testing.T) {
		url := serveRaw(t, func(p peer) { p.send("\x00\x00\x00\x04\x00\x00\x00\x00\x00"); p.awaitClose() })
		requireInList(t, url, Config{})
		for _, p := range Pathways() {
			assert.Contains(t, ask(open(t, p.Name, url, Config{})).Error, want)
		}
	})
	t.Run("it refuses the handshake", func(t *testing.T) {
		const noApplicationProtocol = "\x15\x03\x03\x00\x02\x02\x78"
		url := serveRaw(t, func(p peer) { p.send(noApplicationProtocol); p.awaitClose() })
		url = strings.Replace(url, "http", "https", 1)
		requireInList(t, url, Config{})
		assert.Contains(t, ask(open(t, "chat", url, Config{})).Error, want)
	})
	t.Run("it closes", func(t *testing.T) {
		srv := quietServer(t)
		srv.Config.Protocols = new(http.Protocols)
		srv.Config.Protocols.SetUnencryptedHTTP2(true)
		srv.Start()
		requireInList(t, srv.URL, Config{})
	})
	t.Run("it closes after the handshake", func(t *testing.T) {
		srv := quietServer(t)
		srv.EnableHTTP2 = true
		srv.Config.Protocols = new(http.Protocols)
		srv.Config.Protocols.SetHTTP2(true)
		srv.StartTLS()
		requireInList(t, srv.URL, trusting(srv))
	})
}

func TestAServerThatClosesIsNotTakenForHTTP2(t *testing.T) {
	_, err := open(t, "chat", serveRaw(t, func(p peer) { p.request() }), Config{}).List(t.Context())
	require.ErrorContains(t, err, CauseIncomplete)

	var requests atomic.Int64
	both := quietServer(t)
	both.Config.Protocols = new(http.Protocols)
	both.Config.Protocols.SetHTTP1(true)
	both.Config.Protocols.SetUnencryptedHTTP2(true)
	both.Config.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
	})
	both.Start()
	_, err = open(t, "chat", both.URL, Config{}).List(t.Context())
	require.NoError(t, err)
}

func TestACertificateWithOnlyACommonName(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	srv := quietServer(t)
	srv.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
	srv.StartTLS()
	for _, url := range []string{srv.URL, strings.Replace(srv.URL, "127.0.0.1", "localhost", 1)} {
		assert.Contains(t, ask(open(t, "chat", url, trusting(srv))).Error, "has no subject alternative name")
	}
}
