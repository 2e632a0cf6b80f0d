package gates

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

func TestARoundNeedsThreeQuartersOfItsSamples(t *testing.T) {
	run := ttftRun{work: &workload.Sequence{Shape: workload.Shape{Lengths: []int{100}, Repeats: 12}}, sides: &sides{all: []*side{{conn: &target.Conn{Label: "url"}}}}}
	var round metrics.Sequence
	for range 9 {
		round = append(round, metrics.Timed{Step: metrics.Step{Length: 100}, Record: clients.Record{Outputs: []clients.Stamp{1}}})
	}
	assert.NoError(t, run.enoughSamples(round, 1, run.sides.order(1)))
	assert.ErrorContains(t, run.enoughSamples(round[1:], 2, run.sides.order(2)), "only 8 of 12 requests in round 2")
}

func TestEachSideGoesFirstOnceInEveryTwoTurns(t *testing.T) {
	s := sides{all: make([]*side, 2), seed: 7}
	assert.Equal(t, metrics.Candidate, s.order(1)[0])
	candidateLeads := 0
	for n := 1; n < 200; n += 2 {
		assert.NotEqual(t, s.order(n)[0], s.order(n + 1)[0])
		if s.order(n)[0] == metrics.Candidate {
			candidateLeads++
		}
	}
	assert.InDelta(t, 50, candidateLeads, 20, "and which of the two is random")
}
