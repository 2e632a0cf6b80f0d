package regress_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/regress"
)

func TestABoundOnTurnsIsAcceptedIfASlowServerCanFail(t *testing.T) {
	sixTimesSlower := []float64{58, 63, 60, 57, 61, 62, 59, 60}
	reference := []float64{10, 10, 10, 10, 10, 10, 10, 10}
	for _, launched := range []bool{false, true} {
		for most := 1; most <= len(reference); most++ {
			turns := regress.Turns{Launched: launched, Most: most}
			figure := regress.Comparison{Candidate: sixTimesSlower[:most], Reference: reference[:most], LimitPct: 10}
			outcome, _ := turns.Judge([]regress.Comparison{figure, figure, figure, figure}, true)
			assert.Equal(t, outcome == regress.Fail, turns.Validate() == nil, "%+v", turns)
		}
	}
}
