package regress

import (
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

// BaselineRounds is how many rounds a new baseline takes.
const BaselineRounds = 5

// MostRounds returns how many rounds a baseline of so many takes when they are in doubt.
func MostRounds(usual int) int { return 2 * usual }

// A recording is a run that is to become a baseline.
type recording struct {
	rounds, usual int
	hosts         []baseline.Host
	drifts        []drift
}

// A drift is one figure in the order of the rounds.
type drift struct {
	label           string
	values          []float64
	limitPct, floor float64
}

// trends reports whether the first n values rise or fall steadily, by more than the limit.
func (d drift) trends(n int) bool {
	values := d.values[:n]
	reversed := slices.Clone(values)
	slices.Reverse(reversed)
	return (stats.IsRising(values) || stats.IsRising(reversed)) && math.Abs(values[n-1]-values[0]) > allowance(values[0], d.limitPct, d.floor)
}

// doubt says why the first n rounds make a poor baseline, if they do.
func (r recording) doubt(n int) string {
	const busyShare = 0.25 // of the time
	state, known := stateOf(r.hosts[:min(n, len(r.hosts))])
	switch {
	case known && state.pressure.Percentile(50) > busyShare:
		return fmt.Sprintf("the host was busy: tasks waited for a CPU %.0f%% of the time", 100*state.pressure.Percentile(50))
	case known && state.stolen > busyShare:
		return fmt.Sprintf("the host was busy: the hypervisor stole %.0f%% of the CPU time", 100*state.stolen)
	}
	for _, d := range r.drifts {
		if len(d.values) >= n && d.trends(n) {
			return fmt.Sprintf("the rounds trend: %s went from %s to %s", d.label, stats.Short(d.values[0]), stats.Short(d.values[n-1]))
		}
	}
	return ""
}

// conclude asks for more rounds if the usual ones are in doubt. In the end it says what the
// baseline will catch, from the gates of the run held to itself.
func (r recording) conclude(d *Decision, last bool, gates func() []report.Gate) {
	if r.rounds < r.usual {
		return
	}
	if doubt := r.doubt(r.usual); doubt != "" {
		d.Pending = r.rounds < MostRounds(r.usual)
		d.Warnf("%s, so this baseline took %s instead of %d; one from a quiet host and a settled server catches more: record it again with reset",
			doubt, stats.Count(r.rounds, "round"), r.usual)
	}
	if !last {
		return
	}
	if best, ok := sharpest(gates()); ok {
		d.Notef("on a host like this, the smallest slowdown that this baseline will catch is %.1f%%, in %s", *best.DetectablePct, best.Label())
	}
}

// medians returns the median of each round.
func medians(rounds baseline.Rounds) (values []float64) {
	for _, round := range rounds {
		values = append(values, stats.Of(slices.Clone(round)).Percentile(50))
	}
	return values
}
