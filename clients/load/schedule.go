// Package load decides when each request is due, and records when it left.
//
// Play sends the sessions of a Schedule, and Run a plain list of requests.
//
// A session passes three stages. The scheduler makes it ready, the dispatcher
// gives it a slot and hands it on, and a worker makes its calls. Ready is when
// a request was due, not when anyone noticed, so a slow stage always shows in
// the stamps and never just lowers the load.
package load

import (
	"iter"
	"time"

	"github.com/tarebench/tare/clients"
)

// A Session is one request, or several that each wait for the answer before.
type Session struct {
	At    time.Duration   // when First is due, from the start; unused in a closed loop
	First clients.Request // built ahead of time

	// Next, if set, returns the following turn, which is due think after prev ended.
	// It is called after a failed turn too, and ends the session with false.
	Next func(prev *clients.Record) (req clients.Request, think time.Duration, ok bool)

	// Fork, if set, is called before Next, and may return sessions that run side by side, as an agent's sub-agents do. Each
	// is due its At after prev ended. They share the slot of this one, whose Next then gets the record that ended last.
	Fork func(prev *clients.Record) []Session

	// Rest is the pause after the last answer, in a closed loop, until the slot's next session is due.
	Rest time.Duration
}

// A Schedule says what to send, and when.
type Schedule struct {
	// Sessions is read once, a bounded way ahead of time. It may be endless if Duration
	// is set. In an open loop the sessions come in the order of At.
	Sessions iter.Seq[Session]

	// OpenLoop makes each session due at its own time. In a closed loop one is due
	// when another ends.
	OpenLoop bool

	// Duration, if set, is the time from the start after which no request is due. Those
	// under way may finish.
	Duration time.Duration

	// Window, if set, is the part that is measured. It ends the schedule, in place of Duration.
	Window *Window

	// Enough, if set, ends the schedule as Duration does, once it returns true. It must be quick.
	Enough func() bool

	// Concurrency bounds the sessions under way, thinking ones included. 0 is one in a
	// closed loop, and no bound in an open one.
	Concurrency int

	// RampupSessions, if set, takes the place of Sessions in a closed loop until Rampup has passed.
	// It must be endless. A turn of such a session that would be due after that is not sent.
	// With a Window they are taken until that opens, and keep all their turns.
	RampupSessions iter.Seq[Session]

	// Starts, if set, says when the first session of each slot of a closed loop is due, in rising
	// order and in place of an even spread over Rampup. It must have one for each slot.
	Starts []time.Duration

	Rampup  time.Duration // a closed loop's first sessions are spread over this
	Workers int           // bounds the sessions being played; 0 is one for each slot
	Timeout time.Duration // of each request; 0 is none

	// Patience is the longest that a user of a closed loop waits after a refusal with Retry-After. 0 is no wait.
	Patience time.Duration

	// Start, if set, is called when all is prepared, and returns when to start.
	Start func() clients.Stamp

	// Finished, if set, is told of each record as it is finished, from any
	// goroutine. It must be quick.
	Finished func(*clients.Record)

	// Discard makes Play keep and return no record, so that a run of any length fits in
	// memory. Finished is then the only one to see them.
	Discard bool

	// Between, if set, is called when a session of a closed loop has ended. The next is due
	// when it returns, so the time that it takes is no lateness.
	Between func()

	PortableClock bool // use plain timers, even on Linux
}
