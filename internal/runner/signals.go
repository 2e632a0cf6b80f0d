package runner

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// WithSignals returns a context that a signal such as Ctrl-C ends. stop lets signals
// through again, and returns the interruption if one came.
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
	interruption := make(chan error, 1)
	go func() {
		var err error
		if s, ok := <-signals; ok {
			err = fmt.Errorf("interrupted by the signal %q", s)
		}
		cancel(err)
		interruption <- err
	}()
	return ctx, sync.OnceValue(func() error {
		signal.Stop(signals)
		signal.Stop(brokenPipes)
		close(signals) // a signal that came before is still read first
		return <-interruption
	})
}
