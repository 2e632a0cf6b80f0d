package regress

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/internal/stats"
)

// hostScatters bounds what the host can explain, in times the scatter of the run's own samples.
// A host that slows a server shakes it too.
const hostScatters = 20

// A HostChange is the host's state in the baseline, and in the run. Unless both are known, the
// host explains nothing.
type HostChange struct {
	before, now hostState
	rounds      []hostState // of the baseline; nil if a state is not known
}

// HostChangeOf compares the host's state in two sets of rounds.
func HostChangeOf(before, now []baseline.Host) (h HostChange) {
	var knownBefore, knownNow bool
	h.before, knownBefore = stateOf(before)
	h.now, knownNow = stateOf(now)
	for i := range before {
		if round, known := stateOf(before[i : i+1]); known && knownBefore && knownNow {
			h.rounds = append(h.rounds, round)
		}
	}
	return h
}

func (h HostChange) known() bool { return h.rounds != nil }

// A hostState is that of some rounds together.
type hostState struct {
	probeMS  float64 // the mean without the slowest tenth, since a probe has stalls of its own
	probes   stats.Set
	pressure stats.Set
	stolen   float64
}

func stateOf(rounds []baseline.Host) (s hostState, known bool) {
	var probes, pressure []float64
	for _, round := range rounds {
		probes = append(probes, round.ProbeMS...)
		pressure = append(pressure, round.Pressure...)
		s.stolen += round.Stolen / float64(len(rounds))
	}
	if len(probes) == 0 || len(pressure) == 0 {
		return s, false
	}
	s.probes = stats.Of(probes)
	s.probeMS = stat.GeometricMean(s.probes[:len(probes)-len(probes)/10], nil)
	s.pressure = stats.Of(pressure)
	return s, true
}

// A hostAllowance is what the host can explain of a shift in costs.
type hostAllowance struct {
	measured float64 // for a server that does nothing but compute on this host
	least    float64 // the margin that the host alone calls for
	most     float64 // the most that the server's own scatter allows
	words    string
}

// allowance returns the slowdown that the host explains in percentile p of samples with the given scatter. A server whose scatter
// is small beside its limit is steady, and the host does not move it.
func (h HostChange) allowance(p int, scatter, limitPct float64) hostAllowance {
	before, now := h.before, h.now
	if !h.known() || failNoise*scatter <= limitPct/100 {
		return hostAllowance{}
	}
	x := hostAllowance{most: hostScatters * scatter}
	var causes []string
	add := func(factor float64, format string, args ...any) {
		x.measured += max(math.Log(factor), 0)
		if factor > 1.01 {
			causes = append(causes, fmt.Sprintf(format, args...))
		}
	}
	// waiting returns how many times as long work takes for the share of time that it waits.
	waiting := func(share float64) float64 { return 1 / max(1-share, 0.001) }
	waited, waits := before.pressure.Percentile(p), now.pressure.Percentile(p)
	add(now.probeMS/before.probeMS, "its CPU took %.2f times as long for a fixed task", now.probeMS/before.probeMS)
	add(waiting(waits)/waiting(waited), "tasks waited for a CPU %.0f%% of the time, against %.0f%%", 100*waits, 100*waited)
	add(waiting(now.stolen)/waiting(before.stolen), "the hypervisor stole %.0f%% of the CPU time, against %.0f%%", 100*now.stolen, 100*before.stolen)
	x.words = strings.Join(causes, ", and ")
	return x
}

// forFastest completes the allowance of the fastest sample, of whose shift the slower samples lack
// unshared. A CPU that moves between speeds may never have reached its best in this run, which lifts
// the fastest sample alone. And its best speed wanders too, by up to floorShare of its range.
func (h HostChange) forFastest(x hostAllowance, unshared float64) hostAllowance {
	const floorShare = 0.17
	if x.most == 0 {
		return x
	}
	best, usual := h.before.probes[0], h.now.probes.Percentile(10)
	x.least = floorShare * math.Log(h.before.probes.Percentile(90)/best)
	if missed := min(math.Log(usual/best), unshared); missed > x.measured {
		x.measured = missed
		x.words = fmt.Sprintf("its CPU seldom reached its best speed, and took %.2f times as long or more for a fixed task", usual/best)
	}
	return x
}

// forCapacity completes the allowance of a search. Its edge rests on a few steps, any of which a CPU that
// moves between speeds may have spent at its best or its worst, so half of that range is a margin.
func (h HostChange) forCapacity(x hostAllowance) hostAllowance {
	if x.most > 0 {
		probes := stats.Of(slices.Concat(h.before.probes, h.now.probes))
		x.least = math.Log(probes.Percentile(90)/probes[0]) / 2
	}
	return x
}

// likely returns what the host may well explain in another run: as much as in this one or in the
// worst round of the baseline, with the CPU as slow as it has been seen to get.
func (h HostChange) likely(p int, scatter, limitPct float64) hostAllowance {
	x := h.allowance(p, scatter, limitPct)
	slowest := max(h.before.probes.Percentile(90), h.now.probes.Percentile(90))
	for _, h.now = range append(slices.Clip(h.rounds), h.now) {
		h.now.probeMS = slowest
		x.measured = max(x.measured, h.allowance(p, scatter, limitPct).measured)
	}
	return x
}

// threshold returns the shift that fails, given the one that would on an unchanged host.
func (x hostAllowance) threshold(plain float64) float64 {
	return min(max(plain, x.least)+x.measured, max(plain, x.most))
}

// rule returns the outcome of a shift that did not pass, and whether the host explains it.
func (x hostAllowance) rule(shift, plainThreshold, passing float64, last bool) (o Outcome, explained bool) {
	if above(shift, x.threshold(plainThreshold)) {
		return Fail, false
	}
	return undecided(last), x.words != "" && (above(shift, plainThreshold) || !above(shift, x.threshold(passing)))
}

// String ends the evidence of a figure that the host explains.
func (x hostAllowance) String() string {
	return ", but the host is slower than for the baseline, which explains it: " + x.words
}
