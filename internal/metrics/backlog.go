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

// A served request is one that succeeded.
type served struct {
	due       clients.Stamp
	ttft, e2e time.Duration
	tpotMS    float32 // 0 if it has none
	tokens    int32
	later     bool // it is not the first turn of its session
}

func servedOf(rec *clients.Record) served {
	s := served{due: rec.Origin(), ttft: TTFT(rec), e2e: e2e(rec), tokens: int32(min(rec.OutputTokens(), math.MaxInt32)), later: rec.Turn > 1}
	if ms, ok := tpot(rec); ok {
		s.tpotMS = float32(ms)
	}
	return s
}

// backlogRemarks warns when a round under a rate served clearly less than was offered. The
// last answers always come after the last request, so that alone is no backlog: latency
// must have grown too.
func backlogRemarks(round []served, offeredPerS float64) (remarks remark.List) {
	const (
		minRequests    = 8
		maxServedShare = 0.9
	)
	if len(round) < minRequests {
		return remarks
	}
	round = slices.SortedFunc(slices.Values(round), func(a, b served) int { return cmp.Compare(a.due, b.due) })
	var end clients.Stamp
	for _, r := range round {
		end = max(end, r.due.Add(r.e2e))
	}
	servedPerS := float64(len(round)) / end.Sub(round[0].due).Seconds()
	if servedPerS > maxServedShare*offeredPerS {
		return remarks
	}
	quarter := len(round) / 4
	early, late := medianE2E(round[:quarter]), medianE2E(round[len(round)-quarter:])
	sending := stats.Millis(round[len(round)-1].due.Sub(round[0].due))
	switch {
	case late-early > max(early/4, sending/20):
		remarks.Warnf("the server falls behind: %.4g requests/s were offered and %.4g served, and the median e2e_ms grew from %.1f in the first quarter of the round "+
			"to %.1f in the last; a longer run would be slower still", offeredPerS, servedPerS, early, late)
	case early > sending:
		remarks.Warnf("the run is too short to show whether the server keeps up: %.4g requests/s were offered and %.4g served, and all had left before the first "+
			"answers ended; raise serving.num_requests", offeredPerS, servedPerS)
	}
	return remarks
}

func medianE2E(requests []served) float64 {
	values := make([]time.Duration, len(requests))
	for i, r := range requests {
		values[i] = r.e2e
	}
	return stats.OfDurations(values).Percentile(50)
}
