package preflight_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// firstHeld holds back the first bytes of a body.
type firstHeld struct {
	http.ResponseWriter
	hold time.Duration
}

func (w *firstHeld) Write(p []byte) (int, error) {
	time.Sleep(w.hold)
	w.hold = 0
	return w.ResponseWriter.Write(p)
}

func (w *firstHeld) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func proxyTo(address string) http.HandlerFunc {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.FlushInterval = -1
	return func(w http.ResponseWriter, r *http.Request) {
		// Or the answer's first byte closes the request's body, which the proxy may still be reading to its end.
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 has it
		proxy.ServeHTTP(w, r)
	}
}

func throughGateway(t *testing.T, cfg fidelity.Config, pathway string, wrap func(http.Handler) http.HandlerFunc) *report.Report {
	cfg.MockAddr = testsupport.FreeAddress(t)
	gateway := httptest.NewServer(wrap(proxyTo(cfg.MockAddr)))
	defer gateway.Close()
	cfg.Via = gateway.URL
	return judgeUnexcused(fidelity.Measure(t.Context(), cfg, pathway, nil))
}

func TestGateway(t *testing.T) {
	t.Run("that is clean passes", func(t *testing.T) {
		for _, pathway := range []string{"chat", "stt"} {
			r := throughGateway(t, light(), pathway, func(next http.Handler) http.HandlerFunc { return next.ServeHTTP })
			assert.Equal(t, report.Pass, r.Verdict, r.Reasons)
		}
	})
	t.Run("that holds back the first chunk fails", func(t *testing.T) {
		r := throughGateway(t, light(), "chat", func(next http.Handler) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(&firstHeld{w, planted}, r) }
		})
		assert.Equal(t, report.Fail, r.Verdict)
		assert.Contains(t, strings.Join(r.Reasons, "\n"), "(first chunk delivery through the gateway)")
	})
	t.Run("that drops the id is told so", func(t *testing.T) {
		r := throughGateway(t, light(), "chat", func(next http.Handler) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) { r.Header.Del(clients.IDHeader); next.ServeHTTP(w, r) }
		})
		assert.Equal(t, report.Pairing{Lost: 4, Stray: 4}, *r.Requests.Pairing)
		assert.Contains(t, strings.Join(r.Next, "\n"), clients.IDHeader)
	})
	t.Run("that is not there ends the run in its warm-up", func(t *testing.T) {
		cfg := light()
		cfg.Warmup, cfg.Via = true, "http://"+testsupport.FreeAddress(t)
		if cfg.MockAddr = testsupport.FreeAddress(t); "http://"+cfg.MockAddr == cfg.Via {
			t.Skip("the system gave the same port twice")
		}
		assert.ErrorContains(t, fidelity.Measure(t.Context(), cfg, "chat", nil).Err, "cannot connect")
	})
}

const nginxConf = `map $http_upgrade $upgrade { default upgrade; "" ""; }
server {
	listen %s;
	location / {
		proxy_pass http://%s;
		proxy_set_header Upgrade $http_upgrade;
		proxy_set_header Connection $upgrade;
		%s
	}
}`

func throughNginx(t *testing.T, cfg fidelity.Config, pathway, directives string) *report.Report {
	front := testsupport.FreeAddress(t)
	for cfg.MockAddr == "" || cfg.MockAddr == front {
		cfg.MockAddr = testsupport.FreeAddress(t)
	}
	cfg.Via = "http://" + front
	testsupport.Nginx(t, front, fmt.Sprintf(nginxConf, front, cfg.MockAddr, directives))
	return judgeUnexcused(fidelity.Measure(t.Context(), cfg, pathway, nil))
}

func TestNginx(t *testing.T) {
	const streaming = "proxy_http_version 1.1; proxy_buffering off;"
	long := light()
	long.Text.ServerTPOC = 2 * planted / 7
	t.Run("passes when it streams", func(t *testing.T) {
		r := throughNginx(t, long, "chat", streaming)
		assert.Equal(t, report.Pass, r.Verdict, r.Reasons)
		for _, p := range clients.Pathways() {
			r := throughNginx(t, light(), p.Name, streaming)
			assert.Equal(t, report.Pass, r.Verdict, "%s: %v", p.Name, r.Reasons)
		}
	})
	t.Run("fails when it buffers", func(t *testing.T) {
		r := throughNginx(t, long, "chat", "proxy_http_version 1.0; proxy_buffering on;")
		assert.Equal(t, report.Fail, r.Verdict)
		assert.Equal(t, []string{"first_chunk_delivery_ms", "response_delivery_ms"}, failed(r))
	})
}
