package workload

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/stats"
)

// A Pace says how long a request of the mean length takes on a server.
type Pace struct {
	First, Rest time.Duration // until its first output, and from that to its end
	Tokens      float64       // that it has, which may be far fewer than it asks for
}

// Traffic describes a workload by a sample of its sessions.
type Traffic struct {
	Turns  float64       // of a session, on average
	Tokens float64       // of an answer
	Pause  time.Duration // after one

	usual    clients.Request // nearest to the mean lengths; no round shares any text with it
	sessions [][]sampledTurn
	bytes    float64 // of a prompt, on average

	joinsMidway bool          // users of a closed loop begin within a session, with a prompt that no cache has
	cold        time.Duration // for which a server reads such a prompt, once that has been measured
}

type sampledTurn struct {
	pause         time.Duration // before it
	tokens, bytes int           // of its answer, and of its prompt
}

// SampleOwn learns the traffic of a user's own workload by sending a few of its sessions, without their
// pauses. Its code may act on each answer, and so must not be given a made-up one.
func (w *Serving) SampleOwn(send func(clients.Request) clients.Record) {
	w.traffic = w.sampleTraffic(repeated(w.own, 0).Sessions, sampler{sessions: 8, turns: 16, mostTurns: 256, answer: send})
}

// Traffic samples the sessions, without sending any. That of a user's own workload takes SampleOwn first.
func (w *Serving) Traffic() *Traffic {
	if w.traffic != nil {
		return w.traffic
	}
	if w.source.traffic != nil {
		w.traffic = w.source.traffic(w.scale())
		return w.traffic
	}
	madeUp := func(req clients.Request) clients.Record {
		return clients.Record{Label: req.Label, Outputs: []clients.Stamp{1}, Answer: "Yes."}
	}
	w.traffic = w.sampleTraffic(func(yield func(load.Session) bool) { // of all shards, which must agree
		for o := range w.earlyOutlines(w.newTag() / 2) {
			if !yield(w.sessionOf(o, true)) {
				return
			}
		}
	}, sampler{sessions: 512, turns: 4096, mostTurns: 16384, answer: madeUp})
	return w.traffic
}

// A sampler begins no session after so many sessions or turns, and takes no turn after mostTurns.
type sampler struct {
	sessions, turns, mostTurns int
	answer                     func(clients.Request) clients.Record
}

func (w *Serving) sampleTraffic(sessions iter.Seq[load.Session], by sampler) *Traffic {
	const mostBytes = 32 << 20
	t := &Traffic{}
	var firsts []clients.Request
	var turns, bytes int
	for s := range sessions {
		firsts = append(firsts, s.First)
		var session []sampledTurn
		at := clients.Stamp(1).Add(s.At)
		for req, pause, more := s.First, time.Duration(0), true; more && turns < by.mostTurns && bytes < 4*mostBytes; turns++ {
			session = append(session, sampledTurn{pause, w.tokensOf(req), req.Size()})
			t.Tokens += float64(w.tokensOf(req))
			bytes += req.Size()
			at = at.Add(pause)
			if more = s.Next != nil; more {
				rec := by.answer(req)
				rec.Ready, rec.Ended = cmp.Or(rec.Ready, at), cmp.Or(rec.Ended, at)
				req, pause, more = s.Next(&rec)
			}
			if !more {
				pause = s.Rest
			}
			t.Pause += pause
		}
		t.sessions = append(t.sessions, session)
		if len(t.sessions) == by.sessions || turns >= by.turns || bytes >= mostBytes {
			break
		}
	}
	if turns == 0 {
		return &Traffic{Turns: 1, Tokens: 1}
	}
	t.Turns = float64(turns) / float64(len(t.sessions))
	t.Tokens /= float64(turns)
	t.bytes = float64(bytes) / float64(turns)
	t.Pause /= time.Duration(turns)
	distance := func(req clients.Request) float64 {
		return math.Abs(math.Log(float64(w.tokensOf(req))/t.Tokens)) + math.Abs(math.Log(float64(req.Size()+1)/(t.bytes+1)))
	}
	t.usual = slices.MinFunc(firsts, func(a, b clients.Request) int { return cmp.Compare(distance(a), distance(b)) })
	return t
}

// tokensOf takes a request with no known limit to have that of the settings.
func (w *Serving) tokensOf(req clients.Request) int {
	return cmp.Or(req.PlannedOutput, req.MaxTokens, w.cfg.Serving.OutputTokens)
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

	// For users who begin within a session: the time of nearly any turn with its pause, and that of a first prompt.
	Turn, Cold time.Duration
}

// At returns the timing of t at a pace.
func (t *Traffic) At(pace Pace) Timing {
	const nearlyAll = 98
	requests, ends := []time.Duration{pace.First + pace.Rest}, []time.Duration{pace.First + pace.Rest}
	var turns []time.Duration
	for _, session := range t.sessions {
		var end time.Duration
		for _, turn := range session {
			took := time.Duration(float64(pace.First)*float64(turn.bytes+1)/(t.bytes+1) + float64(pace.Rest)*float64(turn.tokens)/t.Tokens)
			end += turn.pause + took
			requests = append(requests, took)
			ends = append(ends, end)
			turns = append(turns, turn.pause+took)
		}
	}
	long := func(times []time.Duration) time.Duration {
		return stats.FromMillis(stats.OfDurations(times).Percentile(nearlyAll))
	}
	mean := max(requests[0], time.Millisecond)
	timing := Timing{Request: mean, Pause: t.Pause, LongRequest: long(requests), Session: long(ends), Spread: stats.OfDurations(requests).Jitter() / stats.Millis(mean)}
	if t.joinsMidway {
		timing.Turn, timing.Cold = long(turns), cmp.Or(t.cold, pace.First)
	}
	return timing
}

// Cycle returns the time from one request of a user to the next.
func (t Timing) Cycle() time.Duration { return t.Request + t.Pause }

// Stagger returns the time over which so many users start: a cycle, or as long as a server needs to read their first prompts one by one.
func (t Timing) Stagger(users int) time.Duration { return max(t.Cycle(), time.Duration(users)*t.Cold) }

// Fill returns how long the whole load must be on before a window of some length, so that sessions are at
// every stage. Under a rate a queue needs time to reach its usual length too.
func (t Timing) Fill(openLoop bool, window time.Duration) time.Duration {
	if openLoop {
		return max(t.Session+2*t.Request, min(window/10, 30*time.Second))
	}
	return max(cmp.Or(t.Turn, t.Session), 2*t.Cycle())
}

// Drain returns for how long the load may go on after a window. Only an overloaded server needs more, and must not be buried.
func (t Timing) Drain(window time.Duration) time.Duration { return 3*t.LongRequest + window/4 }

// Usual returns an unmeasured request of about the mean lengths.
func (t *Traffic) Usual() clients.Request { return t.usual }

// LongestAnswer returns the most tokens that a request asks for.
func (w *Serving) LongestAnswer() (tokens int) {
	if w.own != nil { // which cannot be sampled without sending it
		return w.cfg.Serving.OutputTokens
	}
	for _, session := range w.Traffic().sessions {
		for _, turn := range session {
			tokens = max(tokens, turn.tokens)
		}
	}
	return tokens
}

// PaceOf returns the pace that the answer to the usual request shows, or none if it failed. A token takes
// as long as in the slowest of some other answers, if that is longer.
func (w *Serving) PaceOf(usual clients.Record, others []clients.Record) (pace Pace) {
	if !usual.OK() {
		return pace
	}
	t := w.Traffic()
	pace = Pace{First: max(usual.Outputs[0].Sub(usual.Sent), time.Millisecond), Rest: max(usual.Ended.Sub(usual.Outputs[0]), 0), Tokens: float64(usual.OutputTokens())}
	t.cold = pace.First
	if !w.pathway.MakesTokens {
		return pace
	}
	if limit := t.usual.MaxTokens; limit > 0 && usual.OutputTokens() >= limit { // the limits set the lengths
		pace.Tokens = t.Tokens
	}
	if usual.Whole { // most of that time is taken to be its tokens'
		return Pace{First: time.Millisecond, Rest: time.Duration(float64(pace.First) * pace.Tokens / float64(usual.OutputTokens())), Tokens: pace.Tokens}
	}
	var perToken float64
	for _, rec := range append(others, usual) {
		if rec.OK() && rec.OutputTokens() > 1 {
			perToken = max(perToken, float64(rec.Ended.Sub(rec.Outputs[0]))/float64(rec.OutputTokens()-1))
		}
	}
	pace.Rest = time.Duration(perToken * max(pace.Tokens-1, 0))
	return pace
}
