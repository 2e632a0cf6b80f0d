package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRampsOfExactSeries(t *testing.T) {
	rule := RampRule{Least: 0.02, Lasts: 2, Chance: 0.01}
	assert.Empty(t, Ramps([]float64{1, 1, 1, 1, 1, 1}, rule))
	assert.Empty(t, Ramps([]float64{0, 0, 1, 1}, rule), "too few")
	assert.Empty(t, Ramps([]float64{0, 0, 0, 0.01, 0.01, 0.01}, rule), "too small")
	assert.Empty(t, Ramps([]float64{9, 0, 0, 0, 9, 9, 0, 0, 0, 0, 9}, rule), "outliers")

	step := Ramps([]float64{0, 0, 9, 0, 0, 0, 0, 1, 1, 1}, rule)
	require.Len(t, step, 1)
	assert.InDelta(t, 1, step[0].Size, 1e-9)
	assert.Equal(t, Ramp{From: 6, To: 7, Size: step[0].Size, IsStep: true, Earliest: 6, Latest: 7}, step[0])

	creep := Ramps([]float64{0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 6, 6, 6, 6, 6, 6}, rule)
	require.Len(t, creep, 1)
	assert.InDelta(t, 6, creep[0].Size, 1e-9)
	assert.Equal(t, []int{6, 12}, []int{creep[0].From, creep[0].To})
}

func TestRampsLieWithinAnySeries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		values := make([]float64, random.IntN(30))
		for i := range values {
			values[i] = float64(random.IntN(3)) * float64(random.IntN(2)+i/7)
		}
		for _, r := range Ramps(values, RampRule{Least: 0.02, Lasts: 2, Chance: 0.5}) {
			require.True(t, 0 <= r.Earliest && r.Earliest <= r.From && r.From < r.To && r.To <= r.Latest && r.Latest < len(values) && math.Abs(r.Size) >= 0.02, "%v in %v", r, values)
		}
	}
}

func TestAFigureThatTakesTwoValuesSeldomHasARamp(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, share := range []float64{0.1, 0.2, 0.3, 0.5} {
		alarms := 0
		for range 200 {
			values := make([]float64, 50)
			for i := range values {
				if random.Float64() < share {
					values[i] = 0.065
				}
			}
			alarms += min(len(Ramps(values, RampRule{Least: 0.02, Lasts: 2, Chance: 0.01})), 1)
		}
		assert.LessOrEqual(t, alarms, 10, share)
	}
}
