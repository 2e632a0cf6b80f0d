package paired_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// answering returns a server that lists a model, and gives one answer to every other request.
func answering(t *testing.T, status int, body string) string {
	mux := http.NewServeMux()
	mux.Handle("GET /", script{}.handler())
	mux.HandleFunc("POST /", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
	return serve(t, mux)
}

func TestWhatWaitingCannotMendIsNamedAtOnceWithItsCause(t *testing.T) {
	untrusted := httptest.NewTLSServer(script{}.handler())
	defer untrusted.Close()
	for name, c := range map[string]struct {
		url   string
		cause report.AbortCause
	}{
		"a whole answer":        {answering(t, 200, `{"choices":[{"message":{"content":"a"}}]}`), report.AbortServerFailed},
		"a page":                {answering(t, 200, "<html>"), report.AbortServerFailed},
		"a stream with no end":  {answering(t, 200, `data: {"choices":[]}`+"\n\n"), report.AbortServerFailed},
		"an error":              {answering(t, 500, "tls: broken"), report.AbortServerFailed},
		"a wrong key":           {answering(t, 401, ""), report.AbortSetup},
		"a refused member":      {answering(t, 400, "unknown field stream_options"), report.AbortServerFailed},
		"a route that is gone":  {answering(t, 404, ""), report.AbortServerFailed},
		"a smaller context":     {answering(t, 400, "the prompt exceeds the context size"), report.AbortServerFailed},
		"a wrong path":          {serve(t, http.NotFoundHandler()), report.AbortSetup},
		"a private certificate": {untrusted.URL, report.AbortSetup},
	} {
		cfg := small(t)
		cfg.URL = c.url
		cfg.WaitReady = time.Hour
		assert.Equal(t, c.cause, run(t, gates.Check{Kind: report.TTFT}, cfg, report.Fail).AbortCause, name)
	}
	cfg := small(t)
	cfg.URL = "http://" + testsupport.FreeAddress(t)
	assert.Equal(t, report.AbortServerFailed, run(t, gates.Check{Kind: report.TTFT}, cfg, report.Fail).AbortCause, "a refused connection")
}

func TestAFaultOfTheReferenceIsNotTheCandidates(t *testing.T) {
	for _, check := range []report.Check{report.Paired, report.PairedServing} {
		cfg := small(t)
		cfg.URL = serve(t, script{}.handler())
		cfg.Server.AgainstCommand = "exit 1 # {port}"
		assert.Equal(t, report.AbortReference, run(t, gates.Check{Kind: check}, cfg, report.Fail).AbortCause)

		cfg.Server.AgainstCommand = ""
		cfg.Against = answering(t, 500, "broken")
		r := run(t, gates.Check{Kind: check}, cfg, report.Fail)
		assert.True(t, r.AbortCause == report.AbortReference || r.Requests.Failures[0].OnReference, r.Reasons)
	}
}

func TestTooFewTurnsAreRefusedWhereTheyCount(t *testing.T) {
	cfg := small(t)
	cfg.Server.MaxLaunches = 2
	cfg.Serving.MaxTurns = 5
	cfg.URL, cfg.Against = serve(t, script{}.handler()), serve(t, script{}.handler())
	assert.Contains(t, run(t, gates.Check{Kind: report.PairedServing}, cfg, report.Fail).Reasons[0], "serving.max_turns is 5")
	for _, check := range []report.Check{report.Paired, report.Serving} {
		assert.False(t, gates.Run(t.Context(), gates.Check{Kind: check}, cfg).Report.Aborted, check)
	}
	cfg.Against = ""
	cfg.Server.AgainstCommand = command("")
	for _, check := range []report.Check{report.Paired, report.PairedServing} {
		assert.Contains(t, run(t, gates.Check{Kind: check}, cfg, report.Fail).Reasons[0], "server.max_launches is 2")
	}
}

func TestBothServersArePolledOrNeither(t *testing.T) {
	withPage := func(status int) (url string, readings *atomic.Int64) {
		readings = new(atomic.Int64)
		mux := http.NewServeMux()
		mux.Handle("/", script{}.handler())
		mux.HandleFunc("/own/page", func(w http.ResponseWriter, _ *http.Request) {
			readings.Add(1)
			w.WriteHeader(status)
			fmt.Fprintln(w, "vllm:num_requests_waiting 1")
		})
		return serve(t, mux), readings
	}
	const turns = 6
	poll := func(candidate, reference, metrics string) {
		cfg := small(t)
		cfg.URL, cfg.Against = candidate, reference
		cfg.Server.Metrics = metrics + "/own/page"
		cfg.Serving.MaxTurns = turns
		r := gates.Run(t.Context(), gates.Check{Kind: report.PairedServing}, cfg).Report
		assert.Len(t, r.Rounds, turns, r.Reasons)
		assert.Contains(t, fmt.Sprint(r.Notes), "polled")
	}
	candidate, ofCandidate := withPage(http.StatusOK)
	reference, ofReference := withPage(http.StatusOK)
	poll(candidate, reference, candidate)
	assert.GreaterOrEqual(t, min(ofCandidate.Swap(0), ofReference.Swap(0)), int64(turns))

	exporter, ofExporter := withPage(http.StatusOK)
	poll(candidate, reference, exporter)
	assert.Zero(t, ofExporter.Load()+ofCandidate.Load()+ofReference.Load())

	bare, _ := withPage(http.StatusNotFound)
	poll(candidate, bare, candidate)
	assert.Less(t, ofCandidate.Load(), int64(2*turns), "each round that is polled has two readings")
}

func TestTheSummarySaysThatTheMockWasMeasured(t *testing.T) {
	res := testsupport.NewUser(t).Tare("run", "serving", "--serving.num_requests=1", "--serving.output_tokens=1")
	assert.Contains(t, res.Output, "note: the embedded mock engine was measured")
}
