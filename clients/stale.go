package clients

import (
	"errors"
	"io"
	"time"

	"github.com/tarebench/tare/internal/clock"
)

// A fate is what became of a request whose connection ended before any answer.
type fate int

const (
	failed  fate = iota // the server took it, and gave up
	stale               // the server had closed the connection, or was about to: send it again
	dropped             // send it again, though nothing says that the connection was stale
)

const (
	crossing         = time.Second           // the longest that a close and a request can be on their way past each other
	usualIdleClose   = time.Second           // few servers close an idle connection sooner
	soonestIdleClose = 20 * time.Millisecond // and none sooner than this
)

// resendWithin returns for how long after it began a request may yet be sent again.
func (c *conn) resendWithin() time.Duration { return crossing + 2*c.roundTrip }

// judge tells a connection that the server had closed from a request that it took and gave
// up on. To take one for the other would hide a failure, or invent one.
func (p *pool) judge(cn *conn) fate {
	if cn.received > 0 || cn.idleSince == 0 || clock.Now().Sub(cn.began) > cn.resendWithin() {
		return failed
	}
	reset := !cn.resetBefore && (cn.resetMidway || cn.broke != nil && !errors.Is(cn.broke, io.EOF))
	closedFirst := cn.resetBefore || !reset && cn.closedUnread()
	longIdle := cn.idleFor() > usualIdleClose
	unseenClose := longIdle && !cn.wire.Tuned() // take could not have seen it

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case closedFirst:
		if cn.served == 1 && !longIdle {
			p.habits.explainByCount(cn.served)
		}
		return stale
	case !unseenClose && (!reset || cn.served == 0 && !longIdle):
		return failed
	case longIdle && p.habits.explainByIdling(cn.idleFor()):
		return stale
	case reset && p.habits.explainByCount(cn.served), p.habits.explainByIdling(cn.idleFor()):
		return stale
	}
	return dropped
}

// closedUnread reports whether the server closed without reading the request. It then
// answers the request with a reset, after which a write fails.
func (c *conn) closedUnread() bool {
	time.Sleep(2*c.roundTrip + 10*time.Millisecond)
	_, err := c.wire.Write([]byte("\r\n"))
	return err != nil
}

// habits holds what has been learnt of when a server closes its connections.
//
// A reset looks the same whether the server read the request or closed just as it came.
// So a limit on answers or on idle time is believed if no connection has outlived it, and
// the pool then stays within that limit. A server that goes on resetting has no excuse left.
type habits struct {
	mostAnswers int           // that one connection has given
	longestIdle time.Duration // after which a connection has answered

	answerLimit int           // 0 is none
	idleLimit   time.Duration // 0 is none
}

// noteAnswer takes in that c has begun an answer.
func (h *habits) noteAnswer(c *conn) {
	h.mostAnswers = max(h.mostAnswers, c.served+1)
	h.longestIdle = max(h.longestIdle, c.idleFor())
	if h.mostAnswers > h.answerLimit {
		h.answerLimit = 0
	}
}

// explainByCount reports whether the server may close each connection after so many
// answers, and if so takes that as its limit.
func (h *habits) explainByCount(answers int) bool {
	if answers == 0 || answers < h.mostAnswers {
		return false
	}
	h.answerLimit = answers
	return true
}

// explainByIdling reports whether the server may close connections that are idle so long,
// and if so sets a limit well below. Its timer is not exact, hence the margins.
func (h *habits) explainByIdling(idle time.Duration) bool {
	if idle < soonestIdleClose || idle < h.longestIdle*3/4 {
		return false
	}
	if h.idleLimit == 0 || idle/2 < h.idleLimit {
		h.idleLimit = idle / 2
	}
	return true
}

func (h *habits) isUsedUp(c *conn) bool { return h.answerLimit > 0 && c.served >= h.answerLimit }

// distrusts reports whether the server may be about to close the idle connection c.
func (h *habits) distrusts(c *conn) bool {
	if h.idleLimit == 0 {
		return h.isUsedUp(c)
	}
	limit := h.idleLimit
	if c.served == 0 {
		limit = max(limit, usualIdleClose) // or none could be opened ahead
	}
	return h.isUsedUp(c) || clock.Now().Sub(c.idleSince) > limit
}
