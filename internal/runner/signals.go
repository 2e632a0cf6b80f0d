package runner

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// repeatWindow is how long further signals count as the first. The command timeout sends
// one to its child, and one to the whole group.
const repeatWindow = 500 * time.Millisecond

// WithSignals returns a context that a signal such as Ctrl-C ends. A second one, a little later,
// ends the process at once. stop returns the interruption if one came, and else lets signals through again.
func WithSignals(ctx context.Context) (_ context.Context, stop func() error) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// While this is asked for, a write to a pipe that has closed fails, and does not end the
	// process before it has written its files.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	stopping := make(chan struct{})
	interruption := make(chan error, 1)
	go func() {
		var first os.Signal
		select {
		case first = <-signals:
		case <-stopping:
			signal.Stop(signals)
			signal.Stop(brokenPipes)
			close(signals)
			first = <-signals // one may have come just before
		}
		windowEnd := time.Now().Add(repeatWindow)
		var err error
		if first != nil {
			err = fmt.Errorf("interrupted by the signal %q", first)
		}
		cancel(err)
		interruption <- err
		exitOnAnother(signals, windowEnd)
	}()
	return ctx, sync.OnceValue(func() error {
		close(stopping)
		return <-interruption
	})
}

// exitOnAnother passes over hang-ups, since a terminal that closes sends several.
func exitOnAnother(signals <-chan os.Signal, after time.Time) {
	const killedBy = 128 // and the signal's number, as a shell reports it
	for s := range signals {
		if s != syscall.SIGHUP && time.Now().After(after) {
			os.Exit(killedBy + int(s.(syscall.Signal)))
		}
	}
}
