package gates_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestOneSlowReplicaIsNamed(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	replicaOf, requests := map[string]int{}, map[string]bool{}
	cfg := config(t, engineAfter(func(h http.Header, r *http.Request, _ gjson.Result) int {
		mu.Lock()
		session := r.Header.Get("X-Session")
		if replicaOf[session] == 0 {
			replicaOf[session] = len(replicaOf)%3 + 1
		}
		replica := replicaOf[session]
		assert.False(t, requests[r.Header.Get("X-Trace")], "an id came twice")
		requests[r.Header.Get("X-Trace")] = true
		mu.Unlock()
		if h.Set("X-Served-By", fmt.Sprint("replica-", replica)); replica == 2 {
			time.Sleep(slow)
		}
		return 0
	}))
	cfg.Headers = http.Header{"X-Session": {"user-{session}"}, "X-Trace": {"{request}"}}
	cfg.GroupByHeader, cfg.Warmup, cfg.Serving.Turns, cfg.Serving.NumRequests, cfg.Serving.Concurrency = "x-served-by", false, 2, 72, new(36)
	o := run(t, serving, cfg, report.Info)
	assert.Equal(t, 24, o.Metrics["ttft_ms/group=replica-2"].N)
	assert.Equal(t, 1, strings.Count(o.text, "is slower than the others"), o.text)
	assert.Contains(t, o.text, "replica-2 is slower than the others")
	assert.Contains(t, o.text, "0 of 36 sessions of several turns were answered by more than one")

	cfg.GroupByHeader, cfg.Serving.NumRequests = "X-Absent", 2
	assert.Contains(t, run(t, serving, cfg, report.Info).text, "no answer had the header X-Absent")
}

func TestTheMetricsOfReplicasAreSummed(t *testing.T) {
	page := func(waiting int, used float64) string {
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "vllm:num_requests_waiting %d\nvllm:kv_cache_usage_perc %g\n", waiting, used)
		})) + "/metrics"
	}
	cfg := config(t, &fake{})
	cfg.Server.Metrics = page(2, 0.75) + ", " + page(5, 0.25)
	o := run(t, serving, cfg, report.Info)
	assert.InDelta(t, 7, *o.Metrics["server_waiting"].Max, 0)
	assert.InDelta(t, 0.75, *o.Metrics["server_kv_cache_used"].Max, 0)
	assert.InDelta(t, 5, *o.Replicas[1].MostWaiting, 0)

	cfg.Server.Metrics += "," + serve(t, http.NotFoundHandler()) + "/metrics"
	o = run(t, serving, cfg, report.Info)
	assert.Zero(t, o.Metrics["server_waiting"].N)
	assert.Contains(t, o.text, "gives no figure for all replicas together")
}

func TestCertificates(t *testing.T) {
	serverCert, serverKey := testsupport.Certificate(t, "llm.test")
	clientCert, clientKey := testsupport.Certificate(t, "client")
	pair, err := tls.LoadX509KeyPair(serverCert, serverKey)
	require.NoError(t, err)
	srv := httptest.NewUnstartedServer(&fake{})
	srv.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}
	srv.StartTLS()
	defer srv.Close()
	for words, change := range map[string]func(*gates.Config){
		"8 ok":                       func(*gates.Config) {},
		"was not verified":           func(c *gates.Config) { c.CAFile, c.TLSServerName, c.Insecure = "", "", true },
		"set tls_server_name":        func(c *gates.Config) { c.TLSServerName = "" },
		"set cert_file and key_file": func(c *gates.Config) { c.CertFile, c.KeyFile = "", "" },
		"does not match":             func(c *gates.Config) { c.KeyFile = serverKey },
		"holds no private key":       func(c *gates.Config) { c.KeyFile = "" },
		"holds no certificate":       func(c *gates.Config) { c.CertFile = clientKey },
	} {
		cfg := config(t, nil)
		cfg.URL, cfg.CAFile, cfg.TLSServerName, cfg.CertFile, cfg.KeyFile = srv.URL, serverCert, "llm.test", clientCert, clientKey
		change(&cfg)
		assert.Contains(t, run(t, serving, cfg, report.Info, report.Fail).text, words)
	}
}

// forwardProxy lets in the user "me" with the password "hush-hush", and counts what it passes on.
func forwardProxy(passed *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVzaC1odXNo" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		passed.Add(1)
		if r.Method != http.MethodConnect {
			_ = http.NewResponseController(w).EnableFullDuplex()
			(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{DisableKeepAlives: true}}).ServeHTTP(w, r)
			return
		}
		server, err := net.Dial("tcp", r.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server); client.Close() }()
		_, _ = io.Copy(server, client)
	}
}

func TestAProxy(t *testing.T) {
	for _, srv := range []*httptest.Server{httptest.NewServer(&fake{}), httptest.NewTLSServer(&fake{})} {
		t.Cleanup(srv.Close)
		var passed atomic.Int64
		cfg, proxy := config(t, nil), serve(t, forwardProxy(&passed))
		cfg.URL, cfg.Insecure, cfg.Proxy = srv.URL, true, strings.Replace(proxy, "//", "//me:hush-hush@", 1)
		o := run(t, serving, cfg, report.Info)
		assert.GreaterOrEqual(t, passed.Load(), int64(8))
		assert.NotContains(t, fmt.Sprint(o.text, o.Settings), "hush")

		cfg.Headers = http.Header{"Host": {testsupport.FreeAddress(t)}} // where the proxy must not send it
		run(t, serving, cfg, report.Info)

		cfg.Proxy = proxy
		assert.Contains(t, run(t, serving, cfg, report.Fail).text, "give the proxy's user and password")
	}
}

func TestAnIgnoredProxyIsMentioned(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://"+testsupport.FreeAddress(t))
	cfg := config(t, nil)
	cfg.URL = "http://" + testsupport.FreeAddress(t)
	assert.Contains(t, run(t, serving, cfg, report.Fail).Reasons[0], "HTTPS_PROXY is set, and tare ignores it")
}
