package clients

import (
	"time"

	"github.com/tarebench/tare/internal/clock"
)

// Some servers give each connection one of a few threads until it closes. A request on a
// new connection then waits for as long as the pool keeps an older one idle. This file
// notices that, and closes the idle one.

// A standing says how far a connection has come with the server.
type standing int

const (
	unused   standing = iota // or closed
	waiting                  // for its first answer, so perhaps for a thread
	answered                 // so it has a thread
)

const (
	// leastIdle spares a connection that a closed loop is about to take again.
	leastIdle = 2 * time.Millisecond

	// A request is given twice the server's quickest answer and this much more, in which to
	// show that it needs no idle connection closed.
	extraPatience = 10 * time.Millisecond

	// Each wait that was in vain lets more connections be closed without one, within these bounds.
	fewestUnwaited, mostUnwaited = 8, 256
)

// threads holds what has been learnt of how many connections a server serves at once.
type threads struct {
	waiting, answered int   // open connections of each standing
	mostAnswered      int   // the server has at least so many threads
	newestWaiting     int64 // the number of a connection
	quickest          time.Duration

	blockedSince clock.Time // when an idle connection was first in the way, since the last progress
	checking     bool       // a timer is set
	unwaited     int        // how many more may be closed without a wait
	lastUnwaited int
}

// awaitFirstAnswer takes in that a request is going out on a connection that has had none.
func (p *pool) awaitFirstAnswer(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.threads.move(c, waiting)
	p.threads.newestWaiting = max(p.threads.newestWaiting, c.number)
	p.watchBlocker()
}

// answered takes in the first bytes of each answer.
func (p *pool) answered(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.habits.noteAnswer(c)
	t := &p.threads
	if took := c.wire.Arrived().Sub(c.began); t.quickest == 0 || took < t.quickest {
		t.quickest = max(took, 1)
	}
	if c.standing != waiting {
		return
	}
	t.move(c, answered)
	t.blockedSince = 0
	if t.answered > t.mostAnswered {
		t.mostAnswered = t.answered
		t.unwaited = 0
		t.lastUnwaited = 0
	}
	p.watchBlocker()
}

func (t *threads) move(c *conn, to standing) {
	t.count(c.standing, -1)
	t.count(to, 1)
	c.standing = to
	if t.waiting == 0 {
		t.newestWaiting = 0
		t.blockedSince = 0
	}
}

func (t *threads) count(s standing, change int) {
	switch s {
	case waiting:
		t.waiting += change
	case answered:
		t.answered += change
	}
}

// blocker returns the idle connection that may hold the thread of a waiting request, or nil.
func (p *pool) blocker() *conn {
	t := &p.threads
	if t.waiting == 0 || len(p.idle) == 0 {
		return nil
	}
	c := p.idle[len(p.idle)-1]
	hasRoom := c.standing == answered && t.answered+t.waiting <= t.mostAnswered
	if hasRoom || c.number > t.newestWaiting {
		return nil
	}
	return c
}

// watchBlocker sets a timer for when the blocker, if there is one, is to be closed.
// The caller holds p.mu.
func (p *pool) watchBlocker() {
	t := &p.threads
	c := p.blocker()
	if c == nil {
		return
	}
	if t.blockedSince == 0 {
		t.blockedSince = clock.Now()
	}
	if !t.checking {
		t.checking = true
		time.AfterFunc(t.closingTime(c).Sub(clock.Now()), p.closeBlocker)
	}
}

func (t *threads) closingTime(c *conn) clock.Time {
	soonest := c.idleSince.Add(leastIdle)
	if t.unwaited > 0 {
		return soonest
	}
	return max(soonest, t.blockedSince.Add(2*t.quickest+extraPatience))
}

func (p *pool) closeBlocker() {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &p.threads
	t.checking = false
	if c := p.blocker(); c != nil && t.blockedSince != 0 && clock.Now() >= t.closingTime(c) {
		p.popIdle()
		p.discardLocked(c)
		if t.unwaited == 0 {
			t.lastUnwaited = min(max(2*t.lastUnwaited, fewestUnwaited), mostUnwaited)
			t.unwaited = t.lastUnwaited
		} else {
			t.unwaited--
		}
	}
	p.watchBlocker()
}
