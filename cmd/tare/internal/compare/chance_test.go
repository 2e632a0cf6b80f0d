package compare_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/cmd/tare/internal/compare"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// A world makes up runs of a dozen checks, with twenty noisy metrics each.
type world struct {
	runs      int     // a side
	alternate bool    // or else all of BEFORE comes first
	noise     float64 // of a median from run to run; a tail has three times as much
	creep     float64 // by which the host slows from one run to the next
	wander    float64 // step of the host's random walk
	rise      float64 // planted in TTFT
}

func (w world) sides(rng *rand.Rand) (before, after []*report.Report) {
	host := 0.0
	for minute := range 2 * w.runs {
		host += w.creep + w.wander*rng.NormFloat64()
		runs, rise := &before, 0.0
		if w.alternate && minute%2 == 1 || !w.alternate && minute >= w.runs {
			runs, rise = &after, w.rise
		}
		for i := range 12 {
			// The preflight's figures are close enough to their limits to matter.
			check, scale, names := report.Preflight, 6.0, []string{
				"lifecycle_ready_to_send_ms", "request_delivery_ms", "response_delivery_ms", "first_chunk_delivery_ms", "input_delivery_ms",
			}
			switch {
			case i < 2:
				check, scale, names = report.TTFT, 100*(1+rise), []string{"ttft_ms/256", "ttft_ms/1024", "ttft_ms/4096"}
			case i < 6:
				check, scale, names = report.Serving, 100, []string{"ttft_ms", "itl_ms", "e2e_ms"}
			}
			for len(names) < 20 {
				names = append(names, "other_"+strings.Repeat("x", len(names)))
			}
			r := newRun(fmt.Sprint("Test", i), check, minute)
			// Half of the variance is shared by all figures of a run.
			shared := rng.NormFloat64()
			for _, name := range names {
				middle := scale * math.Exp(host+w.noise*(shared+rng.NormFloat64())/math.Sqrt2)
				set(r, name+" p50", middle)
				set(r, name+" p90", middle*math.Exp(2*w.noise*rng.ExpFloat64()))
				set(r, name+" p99", middle*math.Exp(3*w.noise*rng.ExpFloat64()))
			}
			*runs = append(*runs, r)
		}
	}
	return before, after
}

const trials = 40

// regressions returns the share of comparisons that find one.
func (w world) regressions(t *testing.T) float64 {
	rng := rand.New(rand.NewPCG(1, 2))
	found := 0
	for range trials {
		res, err := compare.Runs(w.sides(rng))
		require.NoError(t, err)
		require.Empty(t, res.Refused())
		if res.Regressed() {
			found++
		}
	}
	t.Logf("%d regressions in %d comparisons", found, trials)
	return float64(found) / trials
}

func TestChanceAndPower(t *testing.T) {
	for name, tc := range map[string]struct {
		world
		mostWrong float64 // share of comparisons that miss a planted rise, or find one that is not there
	}{
		"equal":                  {world{runs: 6, alternate: true, noise: 0.1}, 0.05},
		"equal, four runs":       {world{runs: 4, alternate: true, noise: 0.1}, 0.075},
		"equal, in turn":         {world{runs: 6, noise: 0.1}, 0.05},
		"creeping host":          {world{runs: 6, noise: 0.02, creep: 0.02}, 0.05},
		"slowly creeping host":   {world{runs: 6, noise: 0.01, creep: 0.01}, 0.05},
		"wandering host":         {world{runs: 6, noise: 0.01, wander: 0.02}, 0.05},
		"creeping, alternating":  {world{runs: 6, alternate: true, noise: 0.02, creep: 0.02}, 0.05},
		"rise":                   {world{runs: 6, alternate: true, noise: 0.05, rise: 0.3}, 0.05},
		"rise, in turn":          {world{runs: 6, noise: 0.04, rise: 0.3}, 0.05},
		"rise, five steady runs": {world{runs: 5, noise: 0.02, rise: 0.3}, 0},
		"rise, four steady runs": {world{runs: 4, noise: 0.02, rise: 0.3}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.runs > 4 {
				testsupport.SkipShort(t)
			}
			t.Parallel()
			if tc.rise > 0 {
				assert.GreaterOrEqual(t, tc.regressions(t), 1-tc.mostWrong)
			} else {
				assert.LessOrEqual(t, tc.regressions(t), tc.mostWrong)
			}
		})
	}
}
