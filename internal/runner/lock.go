package runner

import (
	"context"
	"sync"
)

// A sharedLock holds the machine's lock for as long as any caller in this process needs it.
type sharedLock struct {
	turn chan struct{} // taken by the one caller that may wait for the machine

	mu      sync.Mutex
	holders int
	unlock  func()
}

var processLock = sharedLock{turn: make(chan struct{}, 1)}

func (l *sharedLock) acquire(ctx context.Context, sharded bool) (release func(), err error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holders == 0 {
		l.unlock, err = lockMachine(ctx, sharded, func() {})
		if err != nil {
			return nil, err
		}
	}
	l.holders++
	return l.release, nil
}

func (l *sharedLock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holders--
	if l.holders == 0 {
		l.unlock()
	}
}
