package metrics

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
)

func TestJoulesForAToken(t *testing.T) {
	second := func(n int) clients.Stamp { return clients.Stamp(1).Add(time.Duration(n) * time.Second) }
	for name, c := range map[string]struct {
		reading func(n int, s *GPUSample) (fresh bool)
		joules  float64
		warning string
	}{
		"only the window counts": {func(n int, s *GPUSample) bool {
			if n < 10 {
				s.Watts = new(70.0)
			}
			return true
		}, 4, ""},
		"a counter beats the gauge": {func(n int, s *GPUSample) bool { s.Joules, s.Since = new(300.0), second(n-1); return true }, 3, ""},
		"no power":                  {func(_ int, s *GPUSample) bool { s.Watts = nil; return true }, 0, "gave no power"},
		"it falls silent":           {func(n int, _ *GPUSample) bool { return n < 20 }, 0, "stale or silent in between"},
		"it is stale throughout":    {func(n int, _ *GPUSample) bool { return n < 5 }, 0, "no fresh reading"},
	} {
		round := GPURound{From: second(0), To: second(40)}
		for n := range 40 {
			if s := (GPUSample{At: second(n), Watts: new(400.0)}); c.reading(n, &s) {
				round.Samples = append(round.Samples, s)
			}
		}
		s := Summary{Metrics: map[string]report.Metric{}, Totals: report.Totals{OutputTokensPerS: new(100.0)}, spans: []stretch{{second(10), second(30)}}}
		s.AddGPU([]GPURound{round})
		assert.Equal(t, c.joules == 0, s.Totals.JoulesPerOutputToken == nil, name)
		assert.InDelta(t, c.joules, orZero(s.Totals.JoulesPerOutputToken), 1e-9, name)
		assert.Contains(t, fmt.Sprint(s.List), c.warning, name)
	}
}
