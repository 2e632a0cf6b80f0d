package metrics

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// A Flow says whether a server served requests as fast as they came. It is zero for too few requests to tell.
type Flow struct {
	OfferedPerS float64

	// EarlyMS is the median time of the requests in the first third of a round, and LateMS the lower quartile in the
	// last: a queue that grows delays all. Each request counts as if its answer had been of the mean length.
	EarlyMS, LateMS float64
	SendingMS       float64 // from the first request being due to the last

	Requests int
	Turns    float64 // of a session, as far as they have come
	Spread   float64 // of the answers' lengths: their deviation over their mean

	// AllowedPerS is the rate at which requests succeeded while others got http 429, or 0 if too few did to tell.
	AllowedPerS float64
}

// Flow says whether the server kept up in the latest round.
func (l *Load) Flow() Flow {
	round := l.served[l.lastRound.served:]
	f := flowOf(round, l.windows.Window != nil)
	f.AllowedPerS = allowedRate(round, l.failed[l.lastRound.failed:])
	return f
}

// UsualTime returns how long a successful request would have taken with an answer of so many tokens.
func UsualTime(rec *clients.Record, tokens float64) time.Duration {
	r := served{ttft: TTFT(rec), e2e: e2e(rec), tokens: int32(min(rec.OutputTokens(), math.MaxInt32))}
	return r.usualTime(tokens)
}

// usualTime leaves a very short answer as it is, since a few tokens say little of the pace of many.
func (r *served) usualTime(tokens float64) time.Duration {
	const fewest = 8
	if r.tokens < fewest && float64(r.tokens) < tokens || r.tokens < 2 {
		return r.e2e
	}
	return r.ttft + time.Duration(float64(r.e2e-r.ttft)*max(tokens-1, 0)/float64(r.tokens-1))
}

// flowOf compares only first turns unless the round is steady, since later ones have longer prompts and come later.
func flowOf(round []served, steady bool) (f Flow) {
	const minRequests = 8
	all := len(round)
	firsts := slices.DeleteFunc(slices.Clone(round), func(r served) bool { return r.later })
	if !steady {
		round = firsts
	}
	round = slices.SortedFunc(slices.Values(round), func(a, b served) int { return cmp.Compare(a.due, b.due) })
	n := len(round)
	if n < minRequests || round[n-1].due == round[0].due {
		return f
	}
	sending := round[n-1].due.Sub(round[0].due)
	f.OfferedPerS = float64(n-1) / sending.Seconds() * float64(all) / float64(n)
	f.SendingMS, f.Requests, f.Turns = stats.Millis(sending), all, float64(all)/float64(max(len(firsts), 1))

	lengths := make(stats.Set, n)
	for i, r := range round {
		lengths[i] = float64(r.tokens)
	}
	tokens := lengths.Mean()
	f.Spread = lengths.Jitter() / max(tokens, 1)
	var early, late []time.Duration
	for _, r := range round {
		switch since := r.due.Sub(round[0].due); {
		case since <= sending/3:
			early = append(early, r.usualTime(tokens))
		case since >= sending*2/3:
			late = append(late, r.usualTime(tokens))
		}
	}
	f.EarlyMS, f.LateMS = stats.OfDurations(early).Percentile(50), stats.OfDurations(late).Percentile(25)
	return f
}

// Blur returns by what share the work of so many requests may differ from that of a long run, as one deviation.
// Their arrivals count, and the spread of their sizes.
func Blur(requests, spread float64) float64 { return math.Sqrt((1 + spread*spread) / requests) }

// growth returns the time that a wait gained for each unit of time.
func (f Flow) growth() float64 {
	const apart = 7.0 / 12 // of the round, from EarlyMS to LateMS
	return (f.LateMS - f.EarlyMS) / (apart * f.SendingMS)
}

// ServedPerS returns the rate that would make a wait grow as it did. A session has one request at
// a time in the queue, so its later turns add to the load and not to the wait.
func (f Flow) ServedPerS() float64 { return f.OfferedPerS / (1 + f.growth()*f.Turns) }

// FallsBehind reports whether a wait grew by more than chance makes it, and as it would if the load were
// over the server's capacity by more than the tolerated share.
func (f Flow) FallsBehind(tolerance float64) bool {
	const byChance, leastRise = 0.6, 1.1
	return f.Requests > 0 && f.growth() > max(tolerance/f.Turns, byChance*Blur(float64(f.Requests), f.Spread)) && f.LateMS > leastRise*f.EarlyMS
}

// ClearlyBehind is the tolerance that no round passes by chance, however it began.
const ClearlyBehind = 0.1

func allowedRate(round []served, failed []failure) float64 {
	const fewest, leastShare = 50, 0.03 // requests that got through, and refusals beside those
	limited, refused := stretch{from: math.MaxInt64}, 0
	for _, f := range failed {
		if f.rateLimited {
			limited = stretch{min(limited.from, f.due), max(limited.to, f.due)}
			refused++
		}
	}
	allowed := 0
	for _, r := range round {
		allowed += count(limited.holds(r.due))
	}
	if allowed < fewest || float64(refused) < leastShare*float64(allowed) {
		return 0
	}
	return float64(allowed) / limited.length().Seconds()
}

// backlog warns when the latest round, under a rate, served clearly less than was offered, or was too short to tell.
func (l *Load) backlog() (remarks remark.List) {
	if l.cfg.Serving.Rate <= 0 || l.IsStep {
		return remarks
	}
	switch f := l.Flow(); {
	case f.FallsBehind(ClearlyBehind):
		remarks.Warnf("the server falls behind: %.4g requests/s were offered and about %.3g served, and a request took %.1f ms early in the round "+
			"and %.1f or more in its last third; a longer run would be slower still", f.OfferedPerS, f.ServedPerS(), f.EarlyMS, f.LateMS)
	case f.EarlyMS > f.SendingMS && l.windows.Window == nil:
		remarks.Warnf("the run is too short to show whether the server keeps up: %.4g requests/s were offered, and all had left before the first "+
			"answers ended; raise serving.num_requests", f.OfferedPerS)
	}
	return remarks
}
