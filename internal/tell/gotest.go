package tell

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tarebench/tare/internal/ground/settings"
)

func flagValue(name string) string {
	if f := flag.Lookup(name); f != nil {
		return f.Value.String()
	}
	return ""
}

// NeverCache keeps go test from replaying this run: it saves no result whose log
// of inputs is gone. Where the file cannot be removed, -count=1 does the same.
func NeverCache() {
	if log := flagValue("test.testlogfile"); log != "" {
		_ = os.Remove(log)
	}
}

// packagePath returns the package under test, as go test takes it at the module's root.
func packagePath() string {
	dir, _ := os.Getwd()
	rel, err := filepath.Rel(settings.Path("."), dir)
	if err != nil || rel == "." {
		return "."
	}
	return "./" + filepath.ToSlash(rel)
}

// selected reports whether -run surely picks the named test.
func selected(test string) bool {
	if flagValue("test.skip") != "" {
		return false
	}
	names := strings.Split(test, "/")
	for i, pattern := range strings.Split(flagValue("test.run"), "/") {
		if i < len(names) {
			if matched, _ := regexp.MatchString(pattern, names[i]); !matched {
				return false
			}
		}
	}
	return true
}

// interrupted is set for good by a signal, so that later checks do not start.
var interrupted atomic.Bool

var errTimeLimit = errors.New("go test's time limit is about to end the run: raise -timeout")

// testContext ends on Ctrl-C, and early enough before go test's time limit, which
// would panic, to write a report.
func testContext(t *testing.T) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(t.Context())
	stopTimer := func() {}
	if deadline, ok := t.Deadline(); ok {
		margin := min(time.Until(deadline)/10, 10*time.Second)
		ctx, stopTimer = context.WithDeadlineCause(ctx, deadline.Add(-margin), errTimeLimit)
	}
	signals, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		select {
		case s := <-signals:
			interrupted.Store(true)
			cancel(fmt.Errorf("interrupted by the signal %q", s))
		case <-done:
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(done)
		stopTimer()
		cancel(nil)
	}
}

// Fits reports whether work that takes d can end before ctx does.
func Fits(ctx context.Context, d time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return !ok || time.Until(deadline) > d
}

// MustFit returns an error that names -timeout unless Fits.
func MustFit(ctx context.Context, d time.Duration) error {
	if Fits(ctx, d) {
		return nil
	}
	deadline, _ := ctx.Deadline()
	return fmt.Errorf("this run needs about %v, and go test's time limit leaves %v: pass -timeout %v or more, or ask for less",
		d.Round(time.Second), max(time.Until(deadline), 0).Round(time.Second), (2*d + 10*time.Minute).Truncate(time.Minute))
}
