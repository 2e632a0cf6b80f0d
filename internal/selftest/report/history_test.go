package report_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

// A server says how its time per token goes over the nights, and how they differ by chance.
type server struct {
	nights   int
	slowdown func(night float64) float64 // a logarithm
	spread   float64
	lasting  float64 // the share of a night's luck that the next has too
	badShare float64 // of nights, which are 10 to 60% slower
}

// runs gives each figure noise of its own too, and a tail five times as much, all of it upward.
func (s server) runs(seed int) (runs []*report.Report) {
	random, luck := rand.New(rand.NewPCG(uint64(seed), 50)), 0.0
	for night := range s.nights {
		luck = s.lasting*luck + math.Sqrt(1-s.lasting*s.lasting)*s.spread*random.NormFloat64()
		host := luck
		if random.Float64() < s.badShare {
			host += math.Log(1.1 + random.Float64()/2)
		}
		decode := host
		if s.slowdown != nil {
			decode += s.slowdown(float64(night))
		}
		own := func(cost float64) float64 { return math.Exp(cost + s.spread/2*random.NormFloat64()) }
		metric := func(ms, cost float64) report.Metric {
			return report.Metric{N: 100, P50: new(ms * own(cost)), P99: new(2 * ms * own(cost+5*s.spread*random.ExpFloat64()))}
		}
		runs = append(runs, &report.Report{
			Schema: report.Schema, Name: "TestServing", Check: report.Serving, Verdict: report.Pass, Commit: strconv.Itoa(night),
			Time: time.Date(2026, 1, 1+night, 2, 0, 0, 0, time.UTC), Requests: report.Requests{Scheduled: 100, OK: 100},
			Metrics: map[string]report.Metric{"ttft_ms": metric(40, host), "tpot_ms": metric(10, decode), "e2e_ms": metric(1300, decode)},
			Totals:  report.Totals{OutputTokensPerS: new(800 / own(decode))},
		})
	}
	return runs
}

func changesIn(runs []*report.Report) (changes []report.Change) {
	for _, track := range report.Tracks(runs) {
		changes = append(changes, track.Changes...)
	}
	return slices.DeleteFunc(changes, func(c report.Change) bool { return c.Kind == report.ChangeNewest })
}

func stepAt(night, size float64) func(float64) float64 { return ramp(night-1, night, size) }

func ramp(from, to, size float64) func(float64) float64 {
	return func(night float64) float64 { return math.Log1p(size) * min(max((night-from)/(to-from), 0), 1) }
}

func both(a, b func(float64) float64) func(float64) float64 {
	return func(night float64) float64 { return a(night) + b(night) }
}

func TestAnUnchangedServerSeldomHasAChange(t *testing.T) {
	for name, s := range map[string]server{
		"steady":          {nights: 50, spread: 0.005},
		"2% apart":        {nights: 50, spread: 0.02},
		"10% apart":       {nights: 50, spread: 0.1},
		"with bad nights": {nights: 50, spread: 0.02, badShare: 0.05},
		"lasting noise":   {nights: 50, spread: 0.02, lasting: 0.5},
		"ten nights":      {nights: 10, spread: 0.02},
	} {
		alarms := 0
		for seed := range *seeds {
			alarms += min(len(changesIn(s.runs(*firstSeed+seed))), 1)
		}
		t.Logf("%s: a change in %.1f%% of seeds", name, 100*float64(alarms)/float64(*seeds))
		assert.LessOrEqual(t, float64(alarms), float64(*seeds)*(0.05+s.lasting/10), name) // a host that drifts for days is partly a change
	}
}

func TestStepsAndCreepAreFound(t *testing.T) {
	type want struct {
		kind  string
		night int // of a step
		pct   float64
	}
	for name, c := range map[string]struct {
		server
		want     []want
		leastPct int
	}{
		"a step of 10%":       {server{50, stepAt(30, 0.1), 0.02, 0, 0}, []want{{"step", 30, 10}}, 90},
		"a step of 5%":        {server{50, stepAt(30, 0.05), 0.01, 0, 0}, []want{{"step", 30, 5}}, 90},
		"among bad nights":    {server{50, stepAt(30, 0.15), 0.02, 0, 0.05}, []want{{"step", 30, 15}}, 80},
		"two nights ago":      {server{50, stepAt(48, 0.15), 0.01, 0, 0}, []want{{"step", 48, 15}}, 90},
		"in twelve nights":    {server{12, stepAt(6, 0.2), 0.01, 0, 0}, []want{{"step", 6, 20}}, 90},
		"two steps":           {server{50, both(stepAt(15, 0.1), stepAt(35, 0.1)), 0.01, 0, 0}, []want{{"step", 15, 10}, {"step", 35, 10}}, 90},
		"mended after a week": {server{50, both(stepAt(20, 0.25), stepAt(27, -0.2)), 0.02, 0, 0}, []want{{"step", 20, 25}, {"step", 27, -20}}, 90},
		"creep all along":     {server{50, ramp(0, 49, 0.15), 0.02, 0, 0}, []want{{"creep", 0, 15}}, 80},
		"creep of late":       {server{50, ramp(25, 49, 0.15), 0.01, 0, 0}, []want{{"creep", 0, 15}}, 80},
		"creep, then a step":  {server{50, both(ramp(0, 25, 0.12), stepAt(40, 0.12)), 0.01, 0, 0}, []want{{"creep", 0, 12}, {"step", 40, 12}}, 85},
	} {
		right := 0
		for seed := range *seeds {
			found := slices.DeleteFunc(changesIn(c.runs(*firstSeed+seed)), func(c report.Change) bool { return c.Metric != "tpot_ms" || c.Stat != "p50" })
			if slices.EqualFunc(found, c.want, func(f report.Change, w want) bool {
				isThere := w.kind == "creep" || f.LastGood == strconv.Itoa(w.night-1) && f.FirstBad == strconv.Itoa(w.night)
				return f.Kind == w.kind && isThere && math.Abs(f.ChangePct-w.pct) < math.Abs(w.pct)/3 && f.Improved == (w.pct < 0)
			}) {
				right++
			}
		}
		t.Logf("%s: just that in %.1f%% of seeds", name, 100*float64(right)/float64(*seeds))
		assert.GreaterOrEqual(t, 100*right, c.leastPct**seeds, name)
	}
}

func TestTheNewestRunsAreSuspectFromTheFirstSlowOne(t *testing.T) {
	for nights := 4; nights < 10; nights++ {
		for slow := max(nights-3, 3); slow < nights; slow++ {
			changes := report.Tracks(server{nights: nights, slowdown: stepAt(float64(slow), 0.3), spread: 0.005}.runs(nights))[0].Changes
			require.NotEmpty(t, changes)
			for _, c := range changes {
				assert.Equal(t, []string{strconv.Itoa(slow - 1), strconv.Itoa(slow)}, []string{c.LastGood, c.FirstBad})
				assert.True(t, c.Kind == report.ChangeNewest || slow < nights-1, "one run is no step")
			}
		}
	}
}

func TestCommitsOrderRunsAndOtherWorkIsApart(t *testing.T) {
	runs := server{nights: 20, slowdown: stepAt(12, 0.2), spread: 0.005}.runs(1)
	for i, r := range runs {
		r.Place = i + 1
		r.Time = r.Time.AddDate(0, 0, 100*(i%2)) // as when older commits are measured later
	}
	runs[3].Aborted = true
	for _, r := range (server{nights: 20, slowdown: stepAt(0, 3), spread: 0.005}).runs(2)[5:10] {
		r.Workload = map[string]string{"concurrency": "64"}
		runs = append(runs, r)
	}
	changes := changesIn(runs)
	require.NotEmpty(t, changes)
	for _, c := range changes {
		assert.Equal(t, "step 11..12", fmt.Sprintf("%s %s..%s", c.Kind, c.LastGood, c.FirstBad))
	}
}

func TestThePageMarksChangesOverCommits(t *testing.T) {
	page := pageOf(t, server{50, both(ramp(0, 25, 0.12), stepAt(40, 0.05)), 0.005, 0, 0}.runs(1)...)
	for _, words := range []string{"throughput over commits", "tails over commits", "p99, from", "</i>step</li>", "</i>creep</li>", "<td>39</td><td>40</td>"} {
		assert.Contains(t, page, words)
	}
}
