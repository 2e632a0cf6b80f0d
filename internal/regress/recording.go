package regress

import (
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// MostRounds returns how many rounds a baseline of so many takes when they are noisy or in doubt.
func MostRounds(usual int) int { return 2 * usual }

// A recording is a run that is to become a baseline.
type recording struct {
	rounds, usual int
	short         bool // of requests
	hosts         []baseline.Host
	limits        Limits
	courses       []course
}

// A course is one figure in the order of the rounds.
type course struct {
	key    figure.Key
	values []float64
}

// trends reports whether the first rounds of c rise or fall steadily, by more than the limit.
func (r recording) trends(c course) bool {
	values := c.values[:r.usual]
	reversed := slices.Clone(values)
	slices.Reverse(reversed)
	return (stats.IsRising(values) || stats.IsRising(reversed)) && math.Abs(math.Log(reversed[0]/values[0])) > r.limits.Cost(c.key, values[0])
}

// isNoisy reports whether the rounds of c differ by more than the limit.
func (r recording) isNoisy(c course) bool {
	return passDeviations*spreadOf(costsOf(c.values, report.Definition{})).deviation > r.limits.Cost(c.key, c.values[0])
}

// doubt says why the usual rounds make a poor baseline, if they do.
func (r recording) doubt() string {
	if hosts := hostRounds(r.hosts[:min(r.usual, len(r.hosts))]); hosts != nil {
		switch state := stateOf(hosts, 50); {
		case state.pressure > busyShare:
			return fmt.Sprintf("the host was busy: tasks waited for a CPU %.0f%% of the time", 100*state.pressure)
		case state.stolen > busyShare:
			return fmt.Sprintf("the host was busy: the hypervisor stole %.0f%% of the CPU time", 100*state.stolen)
		}
	}
	if i := slices.IndexFunc(r.courses, r.trends); i >= 0 {
		c := r.courses[i]
		return fmt.Sprintf("the rounds trend: %v went from %s to %s", c.key, stats.Short(c.values[0]), stats.Short(c.values[r.usual-1]))
	}
	return ""
}

// conclude asks for more rounds if the usual ones are noisy or in doubt. In the end it says what the
// baseline will catch, from the gates of the run held to itself.
func (r recording) conclude(d *Decision, last bool, gates func() []report.Gate) {
	if r.rounds < r.usual {
		return
	}
	r.courses = slices.DeleteFunc(r.courses, func(c course) bool { return len(c.values) < r.usual })
	doubt := r.doubt()
	d.Pending = doubt != "" || slices.ContainsFunc(r.courses, r.isNoisy)
	d.Sampling = r.short
	if !last {
		return
	}
	if doubt != "" {
		d.Warnf("%s; a baseline from a quiet host and a settled server catches more: record it again with reset", doubt)
	}
	if best, ok := sharpest(gates()); ok {
		d.Notef("on a host like this, the smallest slowdown that this baseline will catch is %.1f%%, in %s", slowdownPct(best), best.Label())
	}
}
