package lengths_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/tarebench/tare/internal/lengths"
	_ "github.com/tarebench/tare/internal/settings"
)

func TestDrawsHaveTheStatedMeanAndDeviation(t *testing.T) {
	for text, want := range map[string]struct {
		canonical       string
		mean, deviation float64
	}{
		"uniform(100,900)":       {"uniform(100,900)", 500, 231},
		" Normal ( 512 , 128 ) ": {"normal(512,128)", 512, 128},
		"LOGNORMAL(512;300.0)":   {"lognormal(512,300)", 512, 300},
		"128:70, 2048:30":        {"128:70,2048:30", 704, 880},
		"128: 70%,2048: 30%":     {"128:70,2048:30", 704, 880},
		"128:0.7,2048:.3":        {"128:0.7,2048:0.3", 704, 880},
		"64":                     {"64:1", 64, 0},
	} {
		d, err := lengths.Tokens.Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want.canonical, d.String())
		random, draws := rand.New(rand.NewPCG(1, 2)), make([]float64, 20000)
		for i := range draws {
			draws[i] = float64(d.Draw(random))
		}
		mean, deviation := stat.MeanStdDev(draws, nil)
		assert.InDelta(t, want.mean, mean, want.mean/40, text)
		assert.InDelta(t, want.deviation, deviation, want.mean/40, text)
		assert.InDelta(t, want.mean, d.Mean(), 1, text)
	}
}

func TestDrawsAreAtLeastOne(t *testing.T) {
	d, err := lengths.Tokens.Parse("normal(2,100)")
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		assert.Positive(t, d.Draw(random))
	}
}

func TestBadDistributionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"zipf(1,2)": "want uniform", "uniform(100)": "want uniform", "1,024": "want uniform", "normal(1.024,100)": "want uniform", "1 024": "want uniform",
		"uniform(1,000,2,000)": "want uniform", "normal(512,-1)": "want uniform", "uniform(900,100)": "shortest", "0": "from 1 to", "uniform(1,2000000)": "from 1 to",
		"128:0": "above 0",
	} {
		_, err := lengths.Tokens.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestPausesAreNotRounded(t *testing.T) {
	for text, want := range map[string]float64{"lognormal(5,4)": 5, "Uniform(0, 0.5)": 0.25, "0.125:50,0:50": 0.0625, ".5": 0.5, "normal(2.5;0.1)": 2.5} {
		d, err := lengths.Seconds.Parse(text)
		require.NoError(t, err)
		random, draws := rand.New(rand.NewPCG(1, 2)), make([]float64, 20000)
		for i := range draws {
			draws[i] = d.DrawTime(random).Seconds()
		}
		assert.InEpsilon(t, want, stat.Mean(draws, nil), 0.02, text)
	}
	for text, want := range map[string]string{"0,5": "want seconds", "5s": "want seconds", "lognormal(0,3)": "above 0", "100000": "from 0 to 86400"} {
		_, err := lengths.Seconds.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
	_, err := lengths.Turns.Parse("2.5")
	assert.ErrorContains(t, err, "want uniform(1,9)")
}
