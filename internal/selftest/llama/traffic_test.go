package llama_test

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

const fleetConf = `upstream llm { hash $http_x_session; server %s; server %s; }
server {
	listen %s ssl;
	ssl_certificate %s; ssl_certificate_key %s;
	ssl_client_certificate %s; ssl_verify_client on;
	location / {
		proxy_pass http://llm; proxy_http_version 1.1; proxy_buffering off;
		add_header X-Served-By $upstream_addr;
	}
}`

func TestAFleetBehindNginx(t *testing.T) {
	first, second := serve(t, "256", "--metrics"), serve(t, "256", "--metrics")
	serverCert, serverKey := testsupport.Certificate(t, "llm.test")
	clientCert, clientKey := testsupport.Certificate(t, "client")
	front, address := testsupport.FreeAddress(t), strings.NewReplacer("http://", "").Replace
	testsupport.Nginx(t, front, fmt.Sprintf(fleetConf, address(first), address(second), front, serverCert, serverKey, clientCert))

	u := testsupport.NewUser(t)
	run := func(more ...string) testsupport.Result {
		return u.Test("^TestServing$", append(more, "url=https://"+front, "ca_file="+serverCert, "tls_server_name=llm.test", "group_by_header=X-Served-By",
			"server.metrics="+first+"/metrics,"+second+"/metrics",
			"serving.turns=2", "serving.concurrency=1", "serving.num_requests=64", "serving.input_tokens=200", "serving.output_tokens=2")...)
	}
	assert.Contains(t, run().Report().Reasons[0], "wants a client certificate")

	// The share of second turns that found their first in the cache.
	hits := func(mark string) (share float64) {
		res := run("cert_file="+clientCert, "key_file="+clientKey, "headers=X-Session: "+mark)
		r := res.Report()
		require.Equal(t, 64, r.Requests.OK, res.Output)
		assert.Len(t, r.Groups, 2)
		assert.Len(t, r.Replicas, 2)
		for _, l := range res.Lines(r) {
			if l.Turn == 2 && *l.CachedTokens > 150 {
				share += 1.0 / 32
			}
		}
		t.Logf("routed by %s, %.0f%% of the second turns hit, and %.0f%% of all tokens", mark, 100*share, 100**r.Totals.CachedFraction)
		return share
	}
	assert.InDelta(t, 1, hits("{session}"), 1e-9)
	assert.Less(t, hits("{request}"), 0.95, "about half")

	key, err := os.ReadFile(clientKey)
	require.NoError(t, err)
	results := os.DirFS(u.Dir)
	require.NoError(t, fs.WalkDir(results, ".", func(name string, _ fs.DirEntry, err error) error {
		text, _ := fs.ReadFile(results, name) // a folder has none
		assert.NotContains(t, string(text), strings.Split(string(key), "\n")[1], name)
		return err
	}))
}

func TestWholeAnswersAndClientsThatLeave(t *testing.T) {
	u, url := testsupport.NewUser(t), serve(t, "3072")
	for _, pathway := range []string{"chat", "completions", "responses", "messages"} {
		res := u.Test("^TestServing$", "url="+url, "serving.pathway="+pathway, "serving.stream=false", "serving.num_requests=3", "serving.concurrency=1", "serving.output_tokens=16")
		r := res.Report()
		require.Equal(t, 3, r.Metrics["e2e_ms"].N, res.Output)
		assert.Zero(t, r.Metrics["ttft_ms"].N)
		assert.Positive(t, r.Totals.OutputTokens)
	}

	res := u.Test("^TestServing$", "url="+url, "warmup=false", "serving.cancel_fraction=0.5", "serving.cancel_after_s=0.1",
		"serving.num_requests=2", "serving.concurrency=1", "serving.input_tokens=20", "serving.output_tokens=1500")
	r := res.Report()
	require.Equal(t, [2]int{1, 1}, [2]int{r.Requests.OK, r.Totals.Cancelled}, res.Output)
	if release := r.Metrics["slot_release_ms"]; release.N > 0 { // a stall spoils the trial, and the report then says so
		assert.Less(t, *release.P50, *r.Metrics["e2e_ms"].P50/2, "it stops at the next chunk")
		t.Logf("the slot is free after %.1f ms, of an answer of %.0f", *release.P50, *r.Metrics["e2e_ms"].P50)
	} else {
		assert.Contains(t, res.Output, "was not measured")
	}
}

func TestRerank(t *testing.T) {
	u := testsupport.NewUser(t)
	run := func(url string) testsupport.Result {
		return u.Test("^TestServing$", "url="+url, "serving.pathway=rerank", "serving.batch_size=4", "serving.num_requests=6", "serving.concurrency=2", "serving.input_tokens=100")
	}
	res := run(serve(t, "256", "--reranking"))
	r := res.Report()
	require.Equal(t, 6, r.Requests.OK, res.Output)
	assert.InEpsilon(t, 4**r.Totals.RequestsPerS, *r.Totals.DocumentsPerS, 1e-6)
	assert.InEpsilon(t, 6*4*100, r.Totals.InputTokens, 0.15)

	assert.Contains(t, run(serve(t, "256")).Report().Reasons[0], "--reranking")
}
