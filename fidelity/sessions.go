package fidelity

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/media"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	gatework "github.com/tarebench/tare/internal/workload"
)

// plan returns a closed loop of n requests, with ids from firstID, in conversations of so many requests.
func (w workload) plan(ctx context.Context, purpose string, firstID, n, each int) load.Schedule {
	request, step := w.requestMaker(), progress.Begin(ctx, purpose, n)
	sessions := func(yield func(load.Session) bool) {
		for i := 0; i < n; i += each {
			if !yield(w.conversation(request, firstID+i, firstID+min(i+each, n))) {
				return
			}
		}
	}
	return load.Schedule{
		Sessions: sessions, Concurrency: w.streams(), Workers: w.Workers, Timeout: w.RequestTimeout,
		PortableClock: !clock.Named(w.Clock).Tuned(), Finished: func(rec *clients.Record) { step.Done(runner.ForProgress(rec)) },
	}
}

// requestMaker returns what makes the request of an id, without any history.
func (w workload) requestMaker() func(id int) clients.Request {
	base := clients.Request{Prompt: w.prompt(), MaxTokens: w.schedule.Chunks}
	if n := w.batchSize(); n > 1 {
		base = base.After(slices.Repeat([]clients.Message{{Content: base.Prompt}}, n-1)...)
	}
	var picture media.Picture
	if w.images() > 0 {
		picture = media.NewPicture(settings.ImageSize(w.Text.ImageSize))
	}
	return func(id int) clients.Request {
		req := base
		req.ID = id
		if _, place := math.Modf(float64(id) * math.Phi); place < w.cancelFraction() {
			req.LeaveAfter = max((w.schedule.First+w.session())/2, time.Nanosecond)
		}
		if w.images() > 0 {
			req = req.With(gatework.FreshImages(picture, w.images())...)
		}
		return req
	}
}

// conversation has the ids from id up to end. It goes on after a failed turn, so that every id is in the client's book.
func (w workload) conversation(request func(id int) clients.Request, id, end int) load.Session {
	s := load.Session{First: request(id)}
	if id+1 == end {
		return s
	}
	s.First.KeepAnswer = true
	var history []clients.Message
	prompt := s.First.Prompt
	s.Fork = func(prev *clients.Record) (subAgents []load.Session) {
		history = append(history, clients.Message{Role: "user", Content: prompt}, clients.Message{Role: "assistant", Content: prev.Answer})
		prev.Answer = "" // the book need not keep it
		for ; len(subAgents) < w.subAgents() && id+1 < end; id++ {
			subAgents = append(subAgents, load.Session{First: request(id + 1)})
		}
		return subAgents
	}
	s.Next = func(*clients.Record) (req clients.Request, think time.Duration, more bool) {
		if id++; id == end {
			return req, 0, false
		}
		req = request(id).After(history...)
		req.KeepAnswer = true
		return req, w.Text.Think, true
	}
	return s
}

// arrivalSeed is fixed, so that every run meets the same bursts.
const arrivalSeed = 1

// atRate makes plan an open loop with no bound, whose sessions are due at those times.
func atRate(plan load.Schedule, arrivals []time.Duration) load.Schedule {
	sessions := plan.Sessions
	plan.OpenLoop = true
	plan.Concurrency = 0
	plan.Sessions = func(yield func(load.Session) bool) {
		i := 0
		for s := range sessions {
			s.At = arrivals[i]
			i++
			if !yield(s) {
				return
			}
		}
	}
	return plan
}
