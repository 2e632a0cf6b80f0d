package gates

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
)

func TestRequestHints(t *testing.T) {
	for _, c := range []struct {
		status       int
		error, names string
	}{
		{400, "This model's maximum context length is 4096 tokens", "the.length"},
		{422, "`inputs` must have less than 1024 tokens", "the.length"},
		{413, "", "the.length"},
		{0, "the input is too long", "the.length"},
		{400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead", "max_tokens_field"},
		{400, "Unrecognized request argument supplied: top_k", "extra_body"},
		{404, "no such model", "model"},
		{403, "", "api_key"},
		{429, "Request too large: too many tokens per minute", ""},
		{500, "out of memory", ""},
	} {
		hint := requestHint(&clients.Record{Status: c.status, Cause: clients.CauseServer, Error: c.error}, "the.length")
		assert.Contains(t, hint, c.names, c.error)
		assert.Equal(t, c.names == "", hint == "", c.error)
	}
}

func TestCertifiedLoad(t *testing.T) {
	cfg := Defaults()
	cfg.BaselineDir, cfg.Machine = t.TempDir(), "here"
	store := func(check, clock, concurrency string, found float64) {
		key := baseline.Key{Machine: "here", Check: check, Workload: map[string]string{"clock": clock, "concurrency": concurrency, "num_sessions": "500", "chunks": "100", "tpoc": "20ms"}}
		require.NoError(t, baseline.Store{Dir: cfg.BaselineDir}.Add(key, nil, baseline.Run{Series: map[string][][]float64{"concurrency": {{found}}}}))
	}
	certifies := func(most int) {
		t.Helper()
		for reached, warns := range map[int]bool{most: false, most + 1: true} {
			r := &report.Report{Clock: "tuned", Totals: report.Totals{PeakConcurrency: reached}}
			warnIfUncertified(r, cfg)
			assert.Equal(t, warns, strings.Contains(strings.Join(r.Warnings, ""), "not certified"), reached)
		}
	}
	certifies(50)
	store("preflight-chat", "portable", "300", 1)
	store("preflight-tts", "tuned", "300", 1)
	certifies(50)
	store("preflight-chat", "tuned", "200", 1)
	certifies(200)
	store("capacity-chat", "tuned", "", 120)
	certifies(120)

	r := &report.Report{Clock: "tuned", Totals: report.Totals{PeakConcurrency: 100}}
	warnIfUncertified(r, cfg)
	assert.Contains(t, strings.Join(r.Notes, ""), "certified for 120 streams of 100 chunks, 20ms apart")
}
