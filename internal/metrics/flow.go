package metrics

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// A Flow says whether a server served requests as fast as they came. It is zero for too few requests to tell.
type Flow struct {
	OfferedPerS float64

	// BusyPerS is the rate at which requests ended while at least the usual number were under way. A
	// server that keeps up is then faster than the arrivals, and one that does not is at its limit. Unlike
	// the length of a queue, it does not depend on how the arrivals happened to bunch.
	BusyPerS float64

	// Of the requests that were due in the first eighth of the round and in the last quarter, the median e2e.
	EarlyMS, LateMS float64
	SendingMS       float64 // from the first request being due to the last
}

// Flow says whether the server kept up in the latest round.
func (l *Load) Flow() Flow { return flowOf(l.served[l.lastRound:]) }

func flowOf(round []served) (f Flow) {
	const minRequests = 8
	round = slices.SortedFunc(slices.Values(round), func(a, b served) int { return cmp.Compare(a.due, b.due) })
	n := len(round)
	if n < minRequests || round[n-1].due == round[0].due {
		return f
	}
	from := 0
	if slices.ContainsFunc(round, func(r served) bool { return r.later }) {
		from = n / 2 // later turns add to the rate as the round goes on
	}
	f.OfferedPerS = float64(n-1-from) / max(round[n-1].due.Sub(round[from].due), 1).Seconds()
	f.EarlyMS, f.LateMS = medianE2E(round[:n/8]), medianE2E(round[n-n/4:])

	f.SendingMS = stats.Millis(round[n-1].due.Sub(round[0].due))
	changes := changesOf(round)
	f.BusyPerS = busyRate(changes, max(usualUnderWay(changes, round[n-1].due), 1))
	return f
}

// A change is a request that became due or ended, with the number under way after it.
type change struct {
	at       clients.Stamp
	ended    bool
	underWay int
}

func changesOf(round []served) []change {
	changes := make([]change, 0, 2*len(round))
	for _, r := range round {
		changes = append(changes, change{at: r.due}, change{at: r.due.Add(max(r.e2e, 1)), ended: true})
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), count(a.ended)-count(b.ended)) })
	underWay := 0
	for i := range changes {
		underWay += 1 - 2*count(changes[i].ended)
		changes[i].underWay = underWay
	}
	return changes
}

// usualUnderWay returns the median, over the time until a stamp, of the number under way.
func usualUnderWay(changes []change, until clients.Stamp) (median int) {
	spent := make([]time.Duration, len(changes)) // by the number under way
	for i := 1; i < len(changes) && changes[i].at <= until; i++ {
		spent[changes[i-1].underWay] += changes[i].at.Sub(changes[i-1].at)
	}
	for left := until.Sub(changes[0].at) / 2; left > spent[median]; median++ {
		left -= spent[median]
	}
	return median
}

// busyRate fits one slope to the ends of requests in each stretch with at least so many under way. To count
// them would overstate it, since requests that began before a stretch end in it too.
func busyRate(changes []change, least int) float64 {
	var places, seconds []float64
	var covariance, variance float64
	for _, c := range changes {
		if c.ended && c.underWay+1 >= least {
			places = append(places, float64(len(places)))
			seconds = append(seconds, c.at.Sub(changes[0].at).Seconds())
		}
		if c.underWay >= least {
			continue
		}
		if n := float64(len(places)); n > 1 {
			covariance += (n - 1) * stat.Covariance(places, seconds, nil)
			variance += (n - 1) * stat.Variance(places, nil)
		}
		places, seconds = places[:0], seconds[:0]
	}
	if covariance == 0 {
		return math.Inf(1)
	}
	return variance / covariance
}

// FallsBehind reports whether a queue grew that would have gone on growing: the server served less than
// was offered, by more than the tolerated share, and latency rose by three times that share, and by a tenth at least.
func (f Flow) FallsBehind(tolerance float64) bool {
	const leastGrowth = 0.1
	return f.BusyPerS < (1-tolerance)*f.OfferedPerS && f.LateMS > (1+max(leastGrowth, 3*tolerance))*f.EarlyMS
}

// backlog warns when the latest round, under a rate, served clearly less than was offered, or was too short to tell.
func (l *Load) backlog() (remarks remark.List) {
	const clearly = 0.1
	if l.cfg.Serving.Rate <= 0 || l.IsStep {
		return remarks
	}
	// A later turn is due only when the one before has ended, so those come no faster than they are served.
	// What is offered shows in the first turns.
	round := l.served[l.lastRound:]
	first := slices.DeleteFunc(slices.Clone(round), func(r served) bool { return r.later })
	f := flowOf(first)
	if len(first) < len(round) {
		f.OfferedPerS *= float64(len(round)) / float64(len(first))
		f.BusyPerS = flowOf(round).BusyPerS
	}
	switch {
	case f.FallsBehind(clearly):
		remarks.Warnf("the server falls behind: %.4g requests/s were offered and %.4g served, and the median e2e_ms grew from %.1f early in the round "+
			"to %.1f in its last quarter; a longer run would be slower still", f.OfferedPerS, f.BusyPerS, f.EarlyMS, f.LateMS)
	case f.EarlyMS > f.SendingMS:
		remarks.Warnf("the run is too short to show whether the server keeps up: %.4g requests/s were offered, and all had left before the first "+
			"answers ended; raise serving.num_requests", f.OfferedPerS)
	}
	return remarks
}
