package metrics_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/internal/metrics"
)

// queued returns the flow of a server with so many slots, which takes the time that work gives for each request.
func queued(arrivals []time.Duration, slots int, work func() time.Duration) metrics.Flow {
	free, records := make([]clients.Stamp, slots), make([]clients.Record, len(arrivals))
	for i, at := range arrivals {
		due, slot := clients.Stamp(1+at), slices.Index(free, slices.Min(free))
		free[slot] = max(free[slot], due).Add(work())
		records[i] = clients.Record{OpenLoop: true, Ready: due, Outputs: []clients.Stamp{free[slot]}}
	}
	pool, _ := pooled(defaults(), records...)
	return pool.Flow()
}

func TestALongStepShowsWhetherTheServerKeepsUp(t *testing.T) {
	const seeds = 100
	random := rand.New(rand.NewPCG(1, 2))
	fixed := func() time.Duration { return 100 * time.Millisecond }
	varied := func() time.Duration {
		return time.Duration(float64(fixed()) * math.Exp(0.5*random.NormFloat64()-0.125))
	}
	for name, c := range map[string]struct {
		slots       int
		work        func() time.Duration
		rate        float64
		seconds     float64
		least, most float64 // percentage of steps that fall behind
	}{
		"10% under":            {4, fixed, 36, 15, 0, 2},
		"5% under":             {4, fixed, 38, 15, 0, 5},
		"5% over":              {4, fixed, 42, 15, 60, 100},
		"10% over":             {4, fixed, 44, 15, 100, 100},
		"varied, 10% under":    {4, varied, 36, 20, 0, 5},
		"varied, 10% over":     {4, varied, 44, 20, 95, 100},
		"varied, light":        {4, varied, 5, 4, 0, 3},
		"varied, with no wait": {1000, varied, 200, 2, 0, 10},
	} {
		behind := 0.0
		for seed := range uint64(seeds) {
			if queued(load.Poisson(int(c.rate*c.seconds), c.rate, seed), c.slots, c.work).FallsBehind(0.02) {
				behind += 100.0 / seeds
			}
		}
		t.Logf("%s: %.1f%% fall behind", name, behind)
		assert.InDelta(t, (c.least+c.most)/2, behind, (c.most-c.least)/2+0.001, name)
	}
	assert.InDelta(t, 40, queued(load.Constant(84, 42), 4, fixed).ServedPerS(), 0.6)
}

// conversations returns the warnings of 200 sessions of four turns, on a server that takes 10 sessions a second.
func conversations(rate float64, seed uint64) []string {
	const sessions, turns, slots, work = 200, 4, 4, 100 * time.Millisecond
	var waiting, records []clients.Record
	for i, at := range load.Poisson(sessions, rate, seed) {
		first := clients.Record{OpenLoop: true, Ready: clients.Stamp(1 + at)}
		first.Session, first.Turn, first.Turns = i+1, 1, turns
		waiting = append(waiting, first)
	}
	free := make([]clients.Stamp, slots)
	for len(waiting) > 0 {
		slices.SortFunc(waiting, func(a, b clients.Record) int { return cmp.Compare(a.Ready, b.Ready) })
		rec, slot := waiting[0], slices.Index(free, slices.Min(free))
		free[slot] = max(free[slot], rec.Ready).Add(work)
		rec.Outputs = []clients.Stamp{free[slot]}
		records = append(records, rec)
		waiting = waiting[1:]
		if rec.Turn < turns {
			rec.Turn++
			rec.Ready = free[slot]
			waiting = append(waiting, rec)
		}
	}
	cfg := defaults()
	cfg.Serving.Rate = rate
	cfg.Serving.Turns = turns
	return figures(cfg, records...).Warnings
}

func TestFallingBehindInConversations(t *testing.T) {
	for seed := range uint64(10) {
		assert.Contains(t, strings.Join(conversations(15, seed), ""), "the server falls behind")
		assert.NotContains(t, strings.Join(conversations(7, seed), ""), "falls behind")
	}
}
