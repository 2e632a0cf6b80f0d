package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/settings"
)

// mostUnderWay bounds the paired checks that take turns together, since each holds its workload and its samples.
const mostUnderWay = 64

// A Batch runs some jobs, one at a time. Those that start the same servers are a group, and one launch serves all of them
// that wait for it. So asking for one job may run others too, whose results wait until they are asked for.
type Batch struct {
	session *Session
	ctx     context.Context
	seats   []*seat

	group   []*seat // under way
	lease   *lease  // of that group; nil while the machine is not held
	waiting []*seat // for servers, longest first
	last    *seat   // that measured

	meter    progress.Meter
	front    FrontEnd // of the job that is asked for
	forecast forecast
}

// NewBatch returns a Batch with no jobs. Call Finish in the end.
func (s *Session) NewBatch(ctx context.Context) *Batch { return &Batch{session: s, ctx: ctx} }

// Add returns the number of a job. One that is enrolled is sure to be asked for.
func (b *Batch) Add(job Job, name string, enrolled bool) int {
	b.seats = append(b.seats, &seat{job: job, name: name, enrolled: enrolled && job.Skip == ""})
	return len(b.seats) - 1
}

// HasBegun reports whether a job has something to publish, even if no more is to be measured.
func (b *Batch) HasBegun(n int) bool { return b.seats[n].hasBegun() }

// Run finishes a job with the machine to itself, and publishes the result. The error says
// that there is no folder, and then no run, or that not all files could be written.
func (b *Batch) Run(n int, front FrontEnd) (*Run, error) {
	s := b.seats[n]
	s.enrolled, b.front = true, front
	if !s.hasBegun() {
		s.name = front.Name
	}
	stopProgress := sync.OnceFunc(front.Progress(front.Name, &b.meter))
	defer stopProgress() // a user's Workload may end the test
	if !s.isDone && !slices.Contains(b.group, s) {
		for b.step(nil) {
		}
		b.stopServers()
		b.release()
		b.group = slices.DeleteFunc(slices.Clone(b.seats), func(other *seat) bool {
			return other != s && (s.job.Servers == "" || other.job.Servers != s.job.Servers)
		})
	}
	for !s.isDone {
		b.step(s)
	}
	stopProgress()
	if b.next(nil) == nil {
		b.stopServers()
		defer b.release() // after the files are written, which is work too
	}
	return b.publish(s, front)
}

func (b *Batch) publish(s *seat, front FrontEnd) (*Run, error) {
	s.isPublished = true
	if s.run == nil {
		return nil, s.err
	}
	s.run.Report.Name = front.Name
	s.run.Conclude(front.Command)
	return s.run, unwritten(s.err, b.session.publish(settings.Path(s.job.Common.OutputDir), s.run, s.job.sweepGoesOn, front))
}

// Finish lets go of the machine, shows the table of each sweep, and ranks them. It returns the rankings to show.
func (b *Batch) Finish(front FrontEnd) (rankings string, err error) {
	closeErr := b.close(front)
	fmt.Fprint(front.Output, b.sweepTables())
	rankings, rankErr := b.rankSweeps(front)
	return rankings, errors.Join(closeErr, rankErr)
}

// close finishes and publishes the jobs that have begun and were never asked for, and lets go of the machine.
func (b *Batch) close(front FrontEnd) error {
	var errs []error
	for _, s := range b.seats {
		s.enrolled = s.hasBegun()
	}
	for n, s := range b.seats {
		if s.hasBegun() && !s.isPublished {
			front.Name = s.name
			_, err := b.Run(n, front)
			errs = append(errs, err)
		}
	}
	return errors.Join(append(errs, b.abandon(), b.session.Flush())...)
}

// abandon stops the servers that wait for jobs which will not come.
func (b *Batch) abandon() error {
	if b.lease == nil {
		return nil
	}
	defer b.release()
	return b.lease.stop(b.ctx, b.front.Log)
}

// next returns the job of the group that is to go on, or nil if all are done. A launch serves its turns first, so that
// both sides of a pair have had the same work before. After an interruption no job begins, but for one that is asked for.
func (b *Batch) next(asked *seat) *seat {
	first := func(seats []*seat, is func(*seat) bool) *seat {
		if i := slices.IndexFunc(seats, is); i >= 0 {
			return seats[i]
		}
		return nil
	}
	isNew := func(s *seat) bool { return s.enrolled && !s.hasBegun() && (b.ctx.Err() == nil || s == asked) }
	isServed := func(s *seat) bool { return s.servers.CanServe(s.request) }
	if s := first(b.waiting, func(s *seat) bool { return s.request.IsTurn() && isServed(s) }); s != nil {
		return s
	}
	if s := first(b.group, func(s *seat) bool { return isNew(s) && s.takesTurns() }); s != nil && len(b.waiting) < mostUnderWay {
		return s
	}
	if s := first(b.waiting, isServed); s != nil {
		return s
	}
	s := first(b.group, func(s *seat) bool { return isNew(s) && !s.takesTurns() })
	if len(b.waiting) == 0 {
		return s
	}
	if s != nil && !b.waiting[0].servers.IsIdle() && first(b.waiting, func(s *seat) bool { return !s.request.IsTurn() }) == nil {
		return s
	}
	return b.waiting[0]
}

// step lets the next job run until it asks for a server or ends. It reports whether there was one.
func (b *Batch) step(asked *seat) bool {
	s := b.next(asked)
	if s == nil {
		return false
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(other *seat) bool { return other == s })
	b.meter.TurnTo(s.name, s == asked)
	if !s.hasBegun() {
		b.begin(s)
	}
	b.forecast.update(b)
	began, busy := time.Now(), s.servers.Busy
	_, isPaused := s.resume()
	worked := time.Since(began) - (s.servers.Busy - busy)
	s.worked += worked
	for _, other := range b.waiting {
		other.waited.all += worked
		if !s.request.IsTurn() {
			other.waited.once += worked
		}
	}
	s.isDone = !isPaused
	if isPaused {
		b.waiting = append(b.waiting, s)
	}
	b.last = s
	return true
}

// begin takes the machine for a job, unless its group has it.
func (b *Batch) begin(s *seat) {
	job := s.job
	folder, folderErr := NewFolder(settings.Path(job.Common.OutputDir), s.name)
	var err error
	if b.lease == nil && folderErr == nil {
		b.lease, err = takeLease(b.ctx, job, b.front.SharesLaunch, func() {
			fmt.Fprintln(b.front.Log, "waiting for another measurement on this machine to end")
		})
	}
	if err == nil {
		err = MustFit(b.ctx, job.Estimate)
	}
	if err != nil {
		job = job.Refused(err)
	}
	s.servers = b.lease.serversOrNone()
	s.begin(func() {
		if s.err = folderErr; s.err != nil {
			return
		}
		first := job.Begin(s.name)
		first.Folder = folder
		b.measure(s, job, first)
		if s.err == nil && first.mayBeWorn() {
			var second *Run
			if second, s.err = first.onANewLaunch(job); s.err == nil {
				b.measure(s, job, second)
			}
		}
		if job.Servers != "" { // a server may take longer to stop than whoever stops tare will wait
			_ = writeReport(s.run.Folder, s.run.Draft(InWords)) // it is written again when it is published
		}
	})
}

func (b *Batch) measure(s *seat, job Job, run *Run) {
	s.run, run.seat, run.session = run, s, b.session
	run.noteUnreadSettings()
	run.measure(context.WithValue(progress.With(b.ctx, &b.meter), seatKey{}, s), job)
	s.err = run.writeFiles()
}

// stopServers ends a group, unless its launch is to be kept for the next test. One that will not go fails the last job.
func (b *Batch) stopServers() {
	if b.lease == nil || b.front.SharesLaunch && b.ctx.Err() == nil && b.lease.isWorthKeeping() {
		return
	}
	if err := b.lease.stop(b.ctx, b.front.Log); err != nil && b.last.run != nil {
		b.last.run.failToStop(err)
	}
}

func (b *Batch) release() {
	if b.lease != nil {
		b.forecast.add(b.lease.servers)
		b.lease.release()
		b.lease = nil
	}
}
