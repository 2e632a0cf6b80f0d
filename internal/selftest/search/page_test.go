package search_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/mockserver"
)

// withPage serves the mock engine, with page in place of its own at /metrics.
func withPage(t *testing.T, page http.HandlerFunc) string {
	mux := http.NewServeMux()
	mux.Handle("/", mockserver.New(mockserver.Config{Engine: &mockserver.Engine{Decode: 5 * time.Millisecond, Slots: 2}}))
	mux.Handle("/metrics", page)
	mux.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"version":"0.22.0\u001b[2J"}`) })
	s := httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s.URL
}

func serving(t *testing.T, url, page string) testsupport.Result {
	return testsupport.NewUser(t).Tare("run", "serving", "--url="+url, "--server.metrics="+page, "--api_key=sk-planted-secret", "--serving.output_tokens=20")
}

func TestAPageThatIsMissingOrHugeIsOnlyANote(t *testing.T) {
	t.Parallel()
	for want, page := range map[string]http.HandlerFunc{
		"http 404: 404 page not found; llama-server needs --metrics": http.NotFound,
		"it is over the limit|it was too slow":                       func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 64<<20)) },
		"it has none of the figures":                                 func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"http 302: a redirect to http://.*/health":                   func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/health", http.StatusFound) },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			res := serving(t, withPage(t, page), "true")
			assert.Equal(t, report.Info, res.Report().Verdict, res.Output)
			assert.Regexp(t, "note: +the page of server.metrics could not be read: ("+want+")", res.Output)
			assert.NotContains(t, res.Report().Metrics, report.MetricServerWaiting)
		})
	}
}

func TestTheKeyGoesOnlyToTheServerItself(t *testing.T) {
	t.Parallel()
	var keys sync.Map
	page := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			keys.Store(name, r.Header.Get("Authorization"))
			fmt.Fprintln(w, "sglang:num_queue_reqs 6")
		}
	}
	url := withPage(t, page("own"))
	for given, want := range map[string][2]string{"true": {"own", "Bearer sk-planted-secret"}, withPage(t, page("other")) + "/metrics?token=t0ps3cr3t": {"other", ""}} {
		res := serving(t, url, given)
		key, _ := keys.Load(want[0])
		assert.Equal(t, want[1], key)
		assert.Contains(t, res.Output, "at most 6 requests waiting")
		assert.Contains(t, res.Report().ServerVersion, "0.22.0")
		assert.NotRegexp(t, "\x1b|t0ps3cr3t|sk-planted", res.Output+fmt.Sprint(res.Report().Settings))
	}
}
