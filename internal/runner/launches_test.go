package runner

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/settings"
)

// launches returns how often each verdict comes, in percent, and the most turns, where one launch differs from the next by 10%.
func launches(t *testing.T, cfg settings.Gates, slowdown float64, turnTakes time.Duration) (verdicts map[report.Verdict]float64, most int) {
	const seeds = 300
	verdicts, random := map[report.Verdict]float64{}, rand.New(rand.NewPCG(10, 30))
	launch := func(pace float64) metrics.LoadRound {
		pace *= math.Exp(0.1 * random.NormFloat64())
		own := func() float64 { return pace * math.Exp(0.03*random.NormFloat64()) }
		return metrics.LoadRound{
			Figures: map[string]float64{"ttft_ms p50": 100 * own(), "tpot_ms p50": 20 * own(), "e2e_ms p50": 2000 * own(), "output_tokens_per_s": 500 / own()},
			Pooled:  metrics.Pooled{Requests: report.Requests{Scheduled: 1, OK: 1}},
		}
	}
	synctest.Test(t, func(t *testing.T) {
		for range seeds {
			turns, d, err := PairedLoadLoop(PairedLoadJudge(cfg, true), func(context.Context, int) (metrics.Turn, error) {
				time.Sleep(turnTakes)
				return metrics.Turn{Candidate: launch(slowdown), Reference: launch(1)}, nil
			}).Run(t.Context())
			require.NoError(t, err)
			verdicts[d.Verdict] += 100.0 / seeds
			most = max(most, len(turns))
		}
	})
	t.Logf("%g times as slow, in up to %d turns: %v", slowdown, most, verdicts)
	return verdicts, most
}

func TestQuickLaunchesGoOnWhileTheyAreInconclusive(t *testing.T) {
	unset := settings.Defaults[settings.Gates]()
	same, _ := launches(t, unset, 1, time.Second)
	assert.LessOrEqual(t, same[report.Fail], 1.01)
	slower, most := launches(t, unset, 1.2, time.Second)
	assert.Greater(t, slower[report.Fail], 95.0)
	assert.Equal(t, 30, most)

	_, most = launches(t, unset, 1.2, 2*time.Minute)
	assert.Equal(t, 12, most, "within five minutes more")
	set := unset
	require.NoError(t, settings.Set(&set, "server.max_launches", "10"))
	_, most = launches(t, set, 1.2, time.Second)
	assert.Equal(t, 10, most)
}
