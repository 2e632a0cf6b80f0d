package workload

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/stats"
)

// A Pace says how long a request of the mean length takes on a server.
type Pace struct{ First, Rest time.Duration } // until its first output, and from that to its end

// Traffic describes a workload by a sample of its sessions.
type Traffic struct {
	Turns  float64       // of a session, on average
	Tokens float64       // of an answer
	Pause  time.Duration // after one

	usual    clients.Request // of the median size; no round shares any text with it
	sessions [][]sampledTurn
	bytes    float64 // of a prompt, on average
}

type sampledTurn struct {
	pause         time.Duration // before it
	tokens, bytes int           // of its answer, and of its prompt
}

// Traffic samples the sessions, without sending any.
func (w *Serving) Traffic() *Traffic {
	if w.traffic != nil {
		return w.traffic
	}
	if w.own != nil {
		w.traffic = sample(repeated(w.own, 0).Sessions, w.cfg.Serving.OutputTokens)
		return w.traffic
	}
	w.traffic = sample(func(yield func(load.Session) bool) { // of all shards, which must agree
		for o := range w.earlyOutlines(w.newTag() / 2) {
			if !yield(w.sessionOf(o, true)) {
				return
			}
		}
	}, w.cfg.Serving.OutputTokens)
	return w.traffic
}

// sample takes a request with no limit of its own to have so many tokens.
func sample(sessions iter.Seq[load.Session], tokens int) *Traffic {
	const mostSessions, mostTurns, mostBytes = 512, 4096, 32 << 20
	t := &Traffic{}
	var firsts []clients.Request
	var turns, bytes int
	var pauses []float64
	for s := range sessions {
		firsts = append(firsts, s.First)
		var session []sampledTurn
		at := clients.Stamp(1).Add(s.At)
		for req, pause, more := s.First, time.Duration(0), true; more && turns < mostTurns && bytes < mostBytes; turns++ {
			session = append(session, sampledTurn{pause, cmp.Or(req.PlannedOutput, req.MaxTokens, tokens), req.Size()})
			t.Tokens += float64(session[len(session)-1].tokens)
			bytes += req.Size()
			at = at.Add(pause)
			if more = s.Next != nil; more {
				req, pause, more = s.Next(&clients.Record{Label: req.Label, Ready: at, Sent: at, Outputs: []clients.Stamp{at}, Ended: at, Answer: "Yes."})
			}
			if !more {
				pause = s.Rest
			}
			pauses = append(pauses, stats.Millis(pause))
		}
		t.sessions = append(t.sessions, session)
		if len(t.sessions) == mostSessions || turns == mostTurns || bytes >= mostBytes {
			break
		}
	}
	if turns == 0 {
		return &Traffic{Turns: 1, Tokens: 1}
	}
	slices.SortFunc(firsts, func(a, b clients.Request) int { return a.Size() - b.Size() })
	t.usual = firsts[len(firsts)/2]
	t.Turns = float64(turns) / float64(len(t.sessions))
	t.Tokens /= float64(turns)
	t.bytes = float64(bytes) / float64(turns)
	t.Pause = stats.FromMillis(stats.Of(pauses).Mean())
	return t
}

// UsersPause returns the mean pause of the users of a closed loop, or 0 under a rate.
func UsersPause(s config.Serving) (mean time.Duration) {
	const draws = 512
	pauses := thinkTimes(s)
	for session := 0; session < draws && s.Rate == 0 && hasPauses(s); session++ {
		mean += pauses.DrawTime(drawsOf(s, session, drawsRest))
	}
	return mean / draws
}

// A Timing says how long the parts of some traffic take at one pace.
type Timing struct {
	Request, Pause time.Duration // on average
	LongRequest    time.Duration // nearly all are shorter
	Session        time.Duration // from the start of a session until nearly all of its requests have ended
	Spread         float64       // of the requests' times: their deviation over their mean
}

// At returns the timing of t at a pace.
func (t *Traffic) At(pace Pace) Timing {
	const nearlyAll = 98
	requests, ends := []time.Duration{pace.First + pace.Rest}, []time.Duration{pace.First + pace.Rest}
	for _, session := range t.sessions {
		var end time.Duration
		for _, turn := range session {
			took := time.Duration(float64(pace.First)*float64(turn.bytes+1)/(t.bytes+1) + float64(pace.Rest)*float64(turn.tokens)/t.Tokens)
			end += turn.pause + took
			requests = append(requests, took)
			ends = append(ends, end)
		}
	}
	long := func(times []time.Duration) time.Duration {
		return stats.FromMillis(stats.OfDurations(times).Percentile(nearlyAll))
	}
	mean := max(requests[0], time.Millisecond)
	return Timing{Request: mean, Pause: t.Pause, LongRequest: long(requests), Session: long(ends), Spread: stats.OfDurations(requests).Jitter() / stats.Millis(mean)}
}

// Cycle returns the time from one request of a user to the next.
func (t Timing) Cycle() time.Duration { return t.Request + t.Pause }

// Fill returns how long the whole load must be on before a window of some length, so that sessions are at
// every stage. Under a rate a queue needs time to reach its usual length too.
func (t Timing) Fill(openLoop bool, window time.Duration) time.Duration {
	if openLoop {
		return max(t.Session+2*t.Request, min(window/10, 30*time.Second))
	}
	return max(t.Session, 2*t.Cycle())
}

// Drain returns for how long the load may go on after a window. Only an overloaded server needs more, and must not be buried.
func (t Timing) Drain(window time.Duration) time.Duration { return 3*t.LongRequest + window/4 }

// Probe returns an unmeasured request of the usual size, whose answer is short.
func (t *Traffic) Probe() clients.Request {
	req := t.usual
	req.MaxTokens = min(req.MaxTokens, batchTokens)
	return req
}

// PaceOf returns the slowest pace that some answers show, or none if all failed. The first token is
// that of the first, which was sent alone.
func (w *Serving) PaceOf(records []clients.Record) (pace Pace) {
	for _, rec := range records {
		if !rec.OK() {
			continue
		}
		pace.First = cmp.Or(pace.First, max(rec.Outputs[0].Sub(rec.Sent), time.Millisecond))
		rest := rec.Ended.Sub(rec.Outputs[0])
		if got := rec.OutputTokens(); w.pathway.MakesTokens && got > 1 && got <= batchTokens { // or it had no limit, and is whole
			rest = time.Duration(float64(rest) * (w.Traffic().Tokens - 1) / float64(got-1))
		}
		pace.Rest = max(pace.Rest, rest)
	}
	return pace
}
