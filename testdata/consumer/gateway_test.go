package gateway

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/mockserver"
)

func newGateway() http.Handler {
	return mockserver.New(mockserver.Config{Engine: &mockserver.Engine{Prefill: 20 * time.Millisecond}})
}

func TestHarnessKeepsTime(t *testing.T) {
	fidelity.Preflight(t, fidelity.Settings(t)) // one subtest per pathway
}

func TestTTFT(t *testing.T) {
	srv := httptest.NewServer(newGateway())
	t.Cleanup(srv.Close)

	cfg := gates.Settings(t) // defaults, then YAML, environment and flags
	cfg.URL = srv.URL        // code has the last word
	gates.TTFT(t, cfg)       // subtests cold and warm
}
