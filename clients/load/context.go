package load

import (
	"context"
	"sync"
	"time"
)

// A callContext is the context of one call, and ends when the call returns. The real
// context behind it is made at its first use, which tare's own clients never come to.
type callContext struct {
	parent context.Context
	limit  time.Duration // 0 is none
	worker limited

	mu     sync.Mutex
	own    context.Context
	cancel context.CancelFunc
	ended  bool
}

// WorkerContext returns a context that outlives the call, and serves the worker's later
// calls too. Package clients looks for this method.
func (c *callContext) WorkerContext() context.Context { return &c.worker }

func (c *callContext) Deadline() (time.Time, bool) { return c.worker.Deadline() }
func (c *callContext) Done() <-chan struct{}       { return c.made().Done() }
func (c *callContext) Err() error                  { return c.made().Err() }
func (c *callContext) Value(key any) any           { return c.made().Value(key) }

func (c *callContext) made() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.own != nil:
	case c.ended:
		c.own, c.cancel = context.WithCancel(c.parent)
		c.cancel()
	case c.limit > 0:
		c.own, c.cancel = context.WithDeadlineCause(c.parent, c.worker.deadline, overdue(c.limit))
	default:
		c.own, c.cancel = context.WithCancel(c.parent)
	}
	return c.own
}

func (c *callContext) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	if c.cancel != nil {
		c.cancel()
	}
}
