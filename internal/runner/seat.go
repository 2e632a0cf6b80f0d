package runner

import (
	"context"
	"fmt"
	"iter"
	"runtime/debug"
	"time"

	"github.com/tarebench/tare/internal/target"
)

// A seat is a job's place among those that share launches. The job runs as a coroutine, which pauses when it asks for a server.
type seat struct {
	job      Job
	name     string
	enrolled bool // it will be asked for, so it may run before that
	servers  *target.Servers

	run         *Run  // nil until it begins, and if it has no folder
	err         error // of its folder or its files
	isDone      bool
	isPublished bool

	resume  func() (struct{}, bool) // nil until it begins
	pause   func(struct{}) bool     // nil if no other job shares its servers
	request target.Request          // its newest

	visits int           // requests that were served
	worked time.Duration // less the starts and stops of servers
	waited waits
}

// waits is the time that a job has paused while others measured.
type waits struct {
	all  time.Duration
	once time.Duration // for those that take no turns, and so will not come again
}

type seatKey struct{}

func waitsOf(ctx context.Context) waits {
	if s, ok := ctx.Value(seatKey{}).(*seat); ok {
		return s.waited
	}
	return waits{}
}

// begin readies work to run at the first resume.
func (s *seat) begin(work func()) {
	s.resume, _ = iter.Pull(func(pause func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil { // resume would panic with its own stack alone
				panic(fmt.Sprintf("%v\n\n%s", cause, debug.Stack()))
			}
		}()
		s.pause = pause
		work()
	})
}

func (s *seat) hasBegun() bool { return s.resume != nil }

func (s *seat) takesTurns() bool { return s.job.Check.Traits().Paired }

// TurnSeed decides the order in which two servers take turns.
func (run *Run) TurnSeed() uint64 { return run.seat.servers.Seed }

// AwaitServers returns when the run may open some commands: each has a launch that has not served it yet, or none, and no
// other server is running. Other runs measure meanwhile.
func (run *Run) AwaitServers(ctx context.Context, turn string, commands []*target.Command) error {
	s := run.seat
	s.request = target.Request{By: s.name, Turn: turn, NeedsNew: run.needsNewLaunch, Commands: commands}
	if test := s.job.Check.Traits().Test; s.name != s.job.NameUnder(test) { // one test of a user's may run several checks
		s.request.By += fmt.Sprintf(" (%s)", s.job.NameUnder(string(s.job.Check)))
	}
	s.servers.Expect(s.request)
	if s.pause != nil {
		s.pause(struct{}{})
	}
	s.visits++
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.servers.MakeRoom(ctx, s.request)
}
