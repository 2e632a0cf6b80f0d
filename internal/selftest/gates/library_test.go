package gates_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
)

// A spy keeps the errors of a test in place of failing it.
type spy struct {
	*testing.T
	errors []string
}

func (s *spy) Error(args ...any) { s.errors = append(s.errors, fmt.Sprint(args...)) }

func TestAssertFailsTheTestAndReturnsTheReport(t *testing.T) {
	for name, c := range map[string]struct {
		check gates.Check
		edit  func(*gates.Config)
		says  string
	}{
		"no baseline":  {cold, func(*gates.Config) {}, ""},
		"strict":       {cold, func(c *gates.Config) { c.Strict = true }, "because strict is set"},
		"an objective": {serving, func(c *gates.Config) { c.Serving.SLO.TTFT = time.Nanosecond }, "FAIL: ttft_ms p99"},
		"not set up":   {paired, func(*gates.Config) {}, "needs both url"},
		"a sweep":      {cold, func(c *gates.Config) { c.Sweep = "ttft.repeats=1,2" }, "sweep is set"},
		"a wrong one":  {cold, func(c *gates.Config) { c.TTFT.Repeats = 0 }, "ttft.repeats: 0 is out of range"},
	} {
		cfg := config(t, &fake{})
		cfg.OutputDir = t.TempDir()
		c.edit(&cfg)
		s := &spy{T: t}
		r := gates.Assert(s, c.check, cfg)
		assert.Equal(t, c.says != "", s.errors != nil, name)
		assert.Contains(t, joined(s.errors), c.says, name)

		written, err := report.ReadAll(cfg.OutputDir)
		require.NoError(t, err)
		require.Len(t, written, 1, name)
		assert.Equal(t, r.Verdict, written[0].Verdict, name)
	}
}

func TestBenchmarkReportsTheHeadlineFigures(t *testing.T) {
	cfg := config(t, &fake{delay: after(slow)})
	cfg.Update = true
	result := testing.Benchmark(func(b *testing.B) { gates.Benchmark(b, serving, cfg) })
	assert.GreaterOrEqual(t, result.Extra["ttft-p50-sec"], slow.Seconds())
	assert.Positive(t, result.Extra["tokens/s"])
	assert.NotContains(t, result.String(), "ns/op")
	assert.Empty(t, contents(t, cfg.BaselineDir))

	cfg.URL = serve(t, &fake{mute: func(int) bool { return true }})
	assert.Zero(t, testing.Benchmark(func(b *testing.B) { gates.Benchmark(b, serving, cfg) }).N, "a failed benchmark has no result")
}
