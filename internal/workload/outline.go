package workload

import (
	"iter"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/internal/lengths"
)

// An outline is a session whose text has not been made yet.
type outline struct {
	id      int           // of its first request
	at      time.Duration // if its source has times
	session int           // from 0; outlines that share one stay on one shard
	before  int           // turns of that session in earlier outlines
	turns   int
	open    func() script
}

// A script returns the request that follows prev, which is nil at first, and the pause before it.
type script func(prev *clients.Record) (req clients.Request, think time.Duration)

// single returns the script of a session of one request.
func single(req clients.Request) script {
	return func(*clients.Record) (clients.Request, time.Duration) { return req, 0 }
}

// endless yields sessions of so many turns, with no times.
func endless(turns int, open func(session int) script) iter.Seq[outline] {
	return func(yield func(outline) bool) {
		for session := 0; ; session++ {
			if !yield(outline{session: session, turns: turns, open: func() script { return open(session) }}) {
				return
			}
		}
	}
}

// toSession makes the first request of o. A failed turn ends the session.
func (o outline) toSession(rampup bool) load.Session {
	next, sent := o.open(), 0
	take := func(prev *clients.Record) (clients.Request, time.Duration) {
		req, think := next(prev)
		req.ID = o.id + sent
		sent++
		req.Session, req.Turn, req.Turns, req.Rampup = o.session+1, o.before+sent, o.before+o.turns, rampup
		req.KeepAnswer = req.KeepAnswer && sent < o.turns
		if rampup { // apart from the measured ones
			req.ID, req.Session = -1-req.ID, -req.Session
		}
		return req, think
	}
	s := load.Session{At: o.at}
	s.First, _ = take(nil)
	if o.turns > 1 {
		s.Next = func(prev *clients.Record) (clients.Request, time.Duration, bool) {
			if sent == o.turns || !prev.OK() {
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
		c.history = append(c.history, clients.Message{Role: "user", Content: c.said}, clients.Message{Role: "assistant", Content: prev.Answer})
	}
	c.said = text
	c.tokens += tokens
	req := clients.Request{Prompt: text, MaxTokens: answerTokens, KeepAnswer: true}
	req.PlannedInput, req.PlannedOutput = c.tokens, answerTokens
	return req.After(c.history...)
}

// distribution returns that of a setting, or else of a fixed length.
func distribution(setting string, fixed int) lengths.Distribution {
	if d, err := lengths.Parse(setting); err == nil { // it has been validated, or is unset
		return d
	}
	return lengths.Fixed(fixed)
}
