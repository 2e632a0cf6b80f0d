package rank_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/rank"
	_ "github.com/tarebench/tare/internal/settings" // for its flags
)

// play measures each combination once and the leaders again, and returns the table and the launches that it took again.
func play(truth []float64, measure func(float64) rank.Entry) (table rank.Table, again int) {
	for _, v := range truth {
		table = append(table, measure(v))
	}
	for turn := 1; table.Leaders(turn) != nil; turn++ {
		for _, i := range table.Leaders(turn) {
			table[i].Values = append(table[i].Values, measure(truth[i]).Values...)
			again++
		}
	}
	return table, again
}

func TestErrorRates(t *testing.T) {
	const seeds = 2000
	for _, c := range []struct {
		name       string
		truth      []float64 // best first
		spread     float64
		whole      bool
		leastRight float64 // percent
	}{
		{"2 equal, 2% spread", []float64{100, 100}, 0.02, false, 0},
		{"2 equal, 10% spread", []float64{100, 100}, 0.1, false, 0},
		{"6 equal, 10% spread", []float64{100, 100, 100, 100, 100, 100}, 0.1, false, 0},
		{"2 equal of 6, 10% spread", []float64{100, 100, 70, 50, 40, 20}, 0.1, false, 0},
		{"2 equal, in whole users", []float64{8, 8}, 0.02, true, 0},
		{"10% ahead, 2% spread", []float64{110, 100, 100, 70, 50, 20}, 0.02, false, 95},
		{"10% ahead, 10% spread", []float64{110, 100, 100, 70, 50, 20}, 0.1, false, 0},
		{"30% ahead, 10% spread", []float64{130, 100, 100, 70, 50, 20}, 0.1, false, 60},
		{"twice as fast, 10% spread", []float64{200, 100, 100, 70, 50, 20}, 0.1, false, 99},
		{"8 users against 4", []float64{8.5, 4.5, 1.5}, 0.02, true, 99},
	} {
		var right, wrong, launches float64
		for seed := range seeds {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			table, again := play(c.truth, func(v float64) rank.Entry {
				if v *= math.Exp(c.spread * r.NormFloat64()); c.whole {
					return rank.Entry{Values: []float64{math.Floor(v)}, Step: 1 + 1/math.Floor(v)}
				}
				return rank.Entry{Values: []float64{v}}
			})
			launches += float64(again) / seeds
			if winner, found := table.Winner(); found && winner == 0 && c.truth[0] > c.truth[1] {
				right += 100.0 / seeds
			} else if found {
				wrong += 100.0 / seeds
			}
		}
		t.Logf("%-26s right %5.1f%%, wrong %.1f%%, %.1f launches again", c.name, right, wrong, launches)
		assert.GreaterOrEqual(t, right, c.leastRight, c.name)
		assert.LessOrEqual(t, wrong, 5.0, c.name)
	}
}

func of(values ...float64) rank.Entry { return rank.Entry{Values: values} }

func TestNoWinnerUntilTheLeadersAreMeasuredAgain(t *testing.T) {
	table := rank.Table{of(100), of(), of(300), of(20)}
	_, found := table.Winner()
	assert.False(t, found)
	assert.Equal(t, []int{2, 0}, table.Leaders(1))

	table[0], table[2] = of(100, 101), of(300, 297)
	winner, found := table.Winner()
	assert.True(t, found)
	assert.Equal(t, 2, winner)
	assert.Nil(t, table.Leaders(2))
	assert.Equal(t, []int{2, 0, 1, 3}, table.Places())
}

func TestALuckyLaunchDoesNotWin(t *testing.T) {
	table := rank.Table{of(130, 100, 99), of(110, 109, 111), of(10)}
	_, found := table.Winner()
	assert.False(t, found)
	assert.Equal(t, []int{1, 1, 3}, table.Places())
	assert.Equal(t, []int{1, 0}, table.Leaders(3))
	assert.Equal(t, []int{0, 1}, table.Leaders(4))
	assert.Nil(t, table.Leaders(rank.MostTurns+1))
}

func TestAUsedLaunchIsComparedOnlyWithItsLike(t *testing.T) {
	worn := func(values ...float64) rank.Entry { return rank.Entry{Values: values, IsWorn: true} }
	table := rank.Table{worn(201, 330, 331, 330), worn(200, 300, 301, 300), worn(199), worn(100)}
	assert.InDelta(t, 330, table[0].Value(), 1)
	assert.Equal(t, []int{2, 0}, table.Leaders(3))

	table[2] = worn(199, 300)
	winner, found := table.Winner()
	assert.True(t, found)
	assert.Zero(t, winner)
}

func TestAnErraticEntryMakesNoTieOfSteadyOnes(t *testing.T) {
	table := rank.Table{of(1500, 400, 400, 400), of(1230, 1212, 1244, 1230), of(642, 637, 648)}
	assert.NotEqual(t, table.Places()[1], table.Places()[2])
}

func TestOneThatHasNoRivalWins(t *testing.T) {
	table := rank.Table{of(), of(5)}
	winner, found := table.Winner()
	assert.True(t, found)
	assert.Equal(t, 1, winner)
	assert.Nil(t, table.Leaders(1))
	assert.Nil(t, rank.Table{of()}.Leaders(1))
}
