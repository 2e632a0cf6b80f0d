package metrics

import (
	"cmp"
	"math"
	"time"

	"github.com/tarebench/tare/clients"
)

// A served request is one that succeeded.
type served struct {
	due       clients.Stamp
	ttft, e2e time.Duration
	late      time.Duration // from due to sent, less any wait for a slot or a connection
	gap       time.Duration // its longest
	gapEnd    clients.Stamp
	id        string
	model     *group  // nil unless there are several
	sentAt    int64   // on the wall clock, in nanoseconds
	round     int32   // from 1
	tpotMS    float32 // 0 if it has none
	tokens    int32
	read      int32 // prompt tokens that no cache served
	input     int32 // all of them
	good      bool  // it met every objective
	openLoop  bool
	later     bool // it is not the first turn of its session
}

func servedOf(rec *clients.Record) served {
	s := served{due: rec.Origin(), ttft: TTFT(rec), e2e: e2e(rec), tokens: int32(min(rec.OutputTokens(), math.MaxInt32)), later: rec.Turn > 1}
	s.gap, s.gapEnd = longestGap(rec)
	s.id, s.sentAt = rec.RequestID, rec.SentAt.UnixNano()
	s.openLoop = rec.OpenLoop
	if rec.Ready != 0 && !rec.Resent {
		s.late = rec.Sent.Sub(rec.Ready) - rec.SlotWait - rec.ConnectWait
	}
	if u := rec.Usage; u.Prompt != nil {
		s.read = int32(min(max(*u.Prompt-*cmp.Or(u.Cached, new(0)), 0), math.MaxInt32))
	}
	var in inputTokens
	in.add(rec.Usage)
	s.input = int32(min(in.total, math.MaxInt32))
	if ms, ok := tpot(rec); ok {
		s.tpotMS = float32(ms)
	}
	return s
}

// CauseRateLimit is that of a request which a rate limit refused.
const CauseRateLimit = "http 429"

// A failure is a request that failed.
type failure struct {
	due         clients.Stamp
	rateLimited bool
}

// shareIn returns how much of the request's answer came in a stretch of time.
func (r *served) shareIn(s stretch) float64 {
	answer := stretch{r.due.Add(r.ttft), r.due.Add(r.e2e)}
	if answer.length() == 0 {
		return float64(count(s.holds(answer.from)))
	}
	return float64(answer.within(s).length()) / float64(answer.length())
}

// A stretch of time has its start, and not its end.
type stretch struct{ from, to clients.Stamp }

func (s stretch) length() time.Duration       { return max(s.to.Sub(s.from), 0) }
func (s stretch) holds(at clients.Stamp) bool { return s.from <= at && at < s.to }
func (s stretch) within(other stretch) stretch {
	return stretch{max(s.from, other.from), min(s.to, other.to)}
}
