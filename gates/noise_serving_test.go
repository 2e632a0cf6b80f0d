package gates_test

import (
	"encoding/csv"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
)

// TestServingRuleOnRecordedNoise replays the rounds of one unchanged llama-server under load.
func TestServingRuleOnRecordedNoise(t *testing.T) {
	file, err := os.Open(settings.Path("testdata/serving/llama-rounds.csv"))
	require.NoError(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err)
	rounds := func(slowdown float64) (all []metrics.LoadRound) {
		for _, row := range rows[1:] {
			figures := map[string]float64{}
			for i, name := range rows[0] {
				v, err := strconv.ParseFloat(row[i], 64)
				require.NoError(t, err)
				if figures[name] = v * slowdown; strings.HasSuffix(name, "_per_s") {
					figures[name] = v / slowdown
				}
			}
			all = append(all, metrics.LoadRound{Figures: figures, Pooled: metrics.Summary{Requests: report.Requests{Scheduled: 1, OK: 1}}})
		}
		return all
	}

	cfg, before, shares := settings.Defaults[settings.Gates](), rounds(1), map[float64]noiseShares{}
	for _, slowdown := range []float64{1, 1.3, 2, 3} {
		after := rounds(slowdown)
		shares[slowdown] = trials(len(before), cfg.Serving.MaxRounds, func(base, from int) report.Verdict {
			judge := regress.Load{Settings: cfg}
			judge.Baseline.File = fileOf(judge.Series(before[base:][:regress.BaselineRounds]))
			return verdictOf(runner.LoadLoop(judge, playing(after[from:])))
		})
		s := shares[slowdown]
		t.Logf("serving slowdown=%g fail=%.1f inconclusive=%.1f pass=%.1f", slowdown, s[report.Fail], s[report.Inconclusive], s[report.Pass])
	}
	assert.LessOrEqual(t, shares[1][report.Fail], 1.0)
	assert.LessOrEqual(t, shares[1][report.Inconclusive], 35.0)
	assert.LessOrEqual(t, shares[2][report.Pass], 5.0)
	assert.GreaterOrEqual(t, shares[3][report.Fail], 95.0)
}
