package metrics

import (
	"cmp"
	"math"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/stats"
)

// A served request is one that succeeded.
type served struct {
	due       clients.Stamp
	ttft, e2e time.Duration
	gap       time.Duration // its longest
	gapEnd    clients.Stamp
	id        string
	sentAt    int64   // on the wall clock, in nanoseconds
	round     int32   // from 1
	tpotMS    float32 // 0 if it has none
	tokens    int32
	read      int32 // prompt tokens that no cache served
	openLoop  bool
	later     bool // it is not the first turn of its session
}

func servedOf(rec *clients.Record) served {
	s := served{due: rec.Origin(), ttft: TTFT(rec), e2e: e2e(rec), tokens: int32(min(rec.OutputTokens(), math.MaxInt32)), later: rec.Turn > 1}
	s.gap, s.gapEnd = longestGap(rec)
	s.id, s.sentAt = rec.RequestID, rec.SentAt.UnixNano()
	s.openLoop = rec.OpenLoop
	if u := rec.Usage; u.Prompt != nil {
		s.read = int32(min(max(*u.Prompt-*cmp.Or(u.Cached, new(0)), 0), math.MaxInt32))
	}
	if ms, ok := tpot(rec); ok {
		s.tpotMS = float32(ms)
	}
	return s
}

func medianE2E(requests []served) float64 {
	values := make([]time.Duration, len(requests))
	for i, r := range requests {
		values[i] = r.e2e
	}
	return stats.OfDurations(values).Percentile(50)
}
