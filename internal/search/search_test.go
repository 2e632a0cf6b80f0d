package search_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/search"
	_ "github.com/tarebench/tare/internal/settings"
)

func TestHighestIsWithinATenthOfTheLimit(t *testing.T) {
	for limit := range 4000 {
		trials := 0
		best, finished := search.Highest(50, 3200, func(load int) (bool, bool) { trials++; return load <= limit, true })
		assert.True(t, finished)
		assert.LessOrEqual(t, best, min(limit, 3200))
		assert.GreaterOrEqual(t, best*11/10, min(limit, 3200))
		assert.LessOrEqual(t, trials, 11)
	}
}

func TestASearchThatIsCutShortKeepsItsBest(t *testing.T) {
	best, finished := search.Highest(50, 3200, func(load int) (bool, bool) { return true, load < 400 })
	assert.Equal(t, 200, best)
	assert.False(t, finished)
}
