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
	run := ttftRun{work: &workload.Sequence{Shape: workload.Shape{Lengths: []int{100}, Repeats: 12}}, sides: []*target.Conn{{Label: "url"}}}
	var round metrics.Sequence
	for range 9 {
		round = append(round, metrics.Timed{Step: metrics.Step{Length: 100}, Record: clients.Record{Outputs: []clients.Stamp{1}}})
	}
	assert.NoError(t, run.enoughSamples(round, 1))
	assert.ErrorContains(t, run.enoughSamples(round[1:], 2), "only 8 of 12 requests in round 2")
}
