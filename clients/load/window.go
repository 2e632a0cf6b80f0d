package load

import (
	"sync"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/clock"
)

// A Window is the measured part of a schedule. Requests that are due before it are its ramp and
// its fill. Those after it are its drain, which keeps the load up until the window's own have ended.
// Play marks each record so. A Window is for one Play.
type Window struct {
	Opens    time.Duration // from the start
	Length   time.Duration // 0 is no bound
	Requests int           // it closes when one more than these is due; 0 is no bound
	Least    int           // it stays open past its Length until one more than these is due
	Drain    time.Duration // for at most so long, requests are sent after it has closed

	// Play sets these. They are equal if the schedule ended before the window opened.
	Opened, Closed clients.Stamp
}

// A windowKeeper sorts requests into the phases around a window, and says when the drain is over.
type windowKeeper struct {
	*Window
	rampEnds clock.Time
	overdue  func(closed clock.Time) bool // whether a session that was due before then has yet to leave
	stop     func()

	mu              sync.Mutex
	taken, underWay int // of the window's requests
	timers          []*time.Timer
}

func (p *player) keepWindow() *windowKeeper {
	if p.Window == nil {
		return nil
	}
	w := &windowKeeper{Window: p.Window, rampEnds: p.start.Add(p.Rampup), stop: p.stop}
	w.overdue = func(closed clock.Time) bool {
		return p.OpenLoop && int(p.dispatched.Load()) < p.timetable.dueBy(closed.Sub(p.start)-1)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Opened, w.Closed = p.start.Add(w.Opens), 0
	if w.Length > 0 && w.Least == 0 {
		w.closeAt(w.Opened.Add(w.Length))
	}
	return w
}

func (w *windowKeeper) closeAt(at clock.Time) {
	w.Closed = at
	left := at.Sub(clock.Now())
	w.timers = append(w.timers, time.AfterFunc(left, w.settle), time.AfterFunc(left+w.Drain, w.settle))
}

// enter marks the record of a request that is about to leave.
func (w *windowKeeper) enter(rec *clients.Record) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	rec.Rampup = rec.Ready < w.rampEnds
	hasAll := w.Requests > 0 && w.taken == w.Requests
	isPast := w.Length > 0 && w.taken >= w.Least && rec.Ready.Sub(w.Opened) >= w.Length
	switch {
	case rec.Rampup:
	case rec.Ready < w.Opened:
		rec.Phase = clients.Fill
	case hasAll, isPast:
		rec.Phase = clients.Drain
		if w.Closed == 0 || rec.Ready < w.Closed {
			w.closeAt(rec.Ready)
		}
	default:
		w.taken++
		w.underWay++
		if w.Length > 0 && w.taken > w.Least && w.Closed == 0 {
			w.closeAt(w.Opened.Add(w.Length))
		}
	}
}

func (w *windowKeeper) leave(rec *clients.Record) {
	if w == nil {
		return
	}
	if rec.Measured() {
		w.mu.Lock()
		w.underWay--
		w.mu.Unlock()
	}
	w.settle()
}

// settle ends the schedule if the drain has done its work.
func (w *windowKeeper) settle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	since := clock.Now().Sub(w.Closed)
	isFull := w.Requests > 0 && w.taken >= w.Requests
	if w.Closed != 0 && since >= 0 && (w.underWay == 0 || since >= w.Drain) && (isFull || !w.overdue(w.Closed)) {
		w.stop()
	}
}

// cut closes the window now, if the schedule ends before that is due.
func (w *windowKeeper) cut() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := clock.Now(); w.Closed == 0 || now < w.Closed {
		w.Closed = max(now, w.Opened)
	}
	for _, timer := range w.timers {
		timer.Stop()
	}
}
