package workload

import (
	"iter"
	"math/rand/v2"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/lengths"
)

// An outline is a session whose text has not been made yet.
type outline struct {
	id      int           // of its first request
	at      time.Duration // if its source has times
	session int           // from 0; outlines that share one stay on one shard
	before  int           // turns of that session in earlier outlines
	turns   int
	partial bool // it lacks turns that its source has

	open func() script
	// branch, if set, takes the place of open for a session with sub-agents. It plays the turns up to last, each under its label.
	branch func(last int, label func(req clients.Request, turn int) clients.Request) load.Session
}

// upTo returns o with at most so many turns.
func (o outline) upTo(turns int) outline {
	o.partial = o.partial || turns < o.turns
	o.turns = min(o.turns, turns)
	return o
}

// A script returns the request that follows prev, which is nil at first, and the pause before it.
type script func(prev *clients.Record) (req clients.Request, think time.Duration)

// single returns the script of a session of one request.
func single(req clients.Request) script {
	return func(*clients.Record) (clients.Request, time.Duration) { return req, 0 }
}

// endless yields sessions of so many turns, with no times.
func endless(turns func(session int) int, open func(session int) script) iter.Seq[outline] {
	return func(yield func(outline) bool) {
		for session := 0; ; session++ {
			if !yield(outline{session: session, turns: turns(session), open: func() script { return open(session) }}) {
				return
			}
		}
	}
}

// toSession makes the first request of o. A failed turn ends the session. An early one begins before the window.
func (o outline) toSession(early bool) load.Session {
	last := o.before + o.turns
	label := func(req clients.Request, turn int) clients.Request {
		req.ID = o.id + turn - o.before - 1
		req.Session, req.Turn, req.Turns, req.Rampup, req.Partial = o.session+1, turn, last, early, o.partial
		req.KeepAnswer = req.KeepAnswer && turn < last
		if early { // apart from those that begin in it
			req.ID, req.Session = -1-req.ID, -req.Session
		}
		return req
	}
	if o.branch != nil {
		s := o.branch(last, label)
		s.At = o.at
		return s
	}
	next, sent := o.open(), 0
	take := func(prev *clients.Record) (clients.Request, time.Duration) {
		req, think := next(prev)
		sent++
		return label(req, o.before+sent), think
	}
	s := load.Session{At: o.at}
	s.First, _ = take(nil)
	if o.turns > 1 {
		s.Next = func(prev *clients.Record) (clients.Request, time.Duration, bool) {
			if sent == o.turns || !prev.OK() && !prev.Cancelled() {
				return clients.Request{}, 0, false
			}
			req, think := take(prev)
			return req, think, true
		}
	}
	return s
}

// A conversation gathers the history of a session.
type conversation struct {
	history []clients.Message
	said    string // the user's latest turn
	tokens  int    // that the history has at least
}

func (c *conversation) addSystem(text string, tokens int) {
	c.history = append(c.history, clients.Message{Role: "system", Content: text})
	c.tokens += tokens
}

// say returns the user's next turn, of so many tokens. prev is the answer to the one before, if any.
func (c *conversation) say(prev *clients.Record, text string, tokens, answerTokens int) clients.Request {
	if c.said != "" {
		answer := prev.Answer
		if prev.Cancelled() { // some APIs refuse a turn with no text
			answer += "..."
		}
		c.history = append(c.history, clients.Message{Role: "user", Content: c.said}, clients.Message{Role: "assistant", Content: answer})
	}
	c.said = text
	c.tokens += tokens
	req := clients.Request{Prompt: text, MaxTokens: answerTokens, KeepAnswer: true}
	req.PlannedInput, req.PlannedOutput = c.tokens, answerTokens
	return req.After(c.history...)
}

func inputLengths(s config.Serving) lengths.Distribution {
	return lengths.Tokens.Or(s.InputLengths, float64(s.InputTokens))
}

func outputLengths(s config.Serving) lengths.Distribution {
	return lengths.Tokens.Or(s.OutputLengths, float64(s.OutputTokens))
}

func sessionTurns(s config.Serving) lengths.Distribution {
	return lengths.Turns.Or(s.SessionTurns, float64(s.Turns))
}

func thinkTimes(s config.Serving) lengths.Distribution {
	return lengths.Seconds.Or(s.ThinkTimes, s.Think.Seconds())
}

// MeanTurns returns about how many turns the settings give a session.
func MeanTurns(s config.Serving) int { return sessionTurns(s).Mean() }

func hasTurns(s config.Serving) bool  { return s.Turns > 1 || s.SessionTurns != "" }
func hasPauses(s config.Serving) bool { return s.Think > 0 || s.ThinkTimes != "" }

// A session draws each of these from a generator of its own, so that one setting does not move the draws of another.
const (
	drawsLengths uint64 = iota << 40
	drawsTurns
	drawsPauses
	drawsRest
)

func drawsOf(s config.Serving, session int, what uint64) *rand.Rand {
	return seeded(uint64(s.Seed), what+uint64(session))
}
