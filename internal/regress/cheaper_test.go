package regress

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/metrics"
)

func TestCheaperRoundsGoByLaunch(t *testing.T) {
	doubts := func(perLaunch int, ttfts ...float64) []string {
		var rounds []metrics.LoadRound
		for _, ms := range ttfts {
			rounds = append(rounds, metrics.LoadRound{Figures: map[string]float64{"ttft_ms p50": ms}})
		}
		return Limits{}.CheaperRounds(rounds, perLaunch).Doubts
	}
	assert.Len(t, doubts(0, 300, 50, 50, 50, 50, 50), 1)
	assert.Empty(t, doubts(2, 300, 50, 50, 50, 50, 50), "one launch began slowly")
	assert.Len(t, doubts(2, 300, 50, 300, 50, 300, 50), 1, "each launch has a cache")
}
