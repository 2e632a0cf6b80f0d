package runner

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/progress"
)

// ForProgress returns what progress shows of a finished record.
func ForProgress(rec *clients.Record) progress.Request {
	if !rec.OK() {
		return progress.Request{Failed: !rec.Cancelled()}
	}
	if rec.Whole {
		return progress.Request{}
	}
	return progress.Request{TTFT: metrics.TTFT(rec), TPOT: metrics.TPOT(rec)}
}

// A Display shows the progress of the named run until stop is called.
type Display func(name string, meter *progress.Meter) (stop func())

// LogProgress returns a Display that writes lines to w: ever more seldom, unless verbose is set.
func LogProgress(w io.Writer, verbose bool) Display {
	const first, growth, longestPause = 5 * time.Second, 4, 5 * time.Minute
	return func(_ string, meter *progress.Meter) (stop func()) {
		next := first
		var mu sync.Mutex
		meter.Say = func(line string) {
			mu.Lock()
			defer mu.Unlock()
			fmt.Fprintln(w, escape.Line(line))
		}
		return Every(first, func(elapsed time.Duration) {
			if elapsed < next && !verbose {
				return
			}
			next = min(growth*next, next+longestPause)
			meter.Say(fmt.Sprintf("%v: %v", elapsed, meter.Status()))
		})
	}
}

// Every calls f once in each period, with the time so far, until stop is called.
func Every(period time.Duration, f func(elapsed time.Duration)) (stop func()) {
	done, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		began, tick := time.Now(), time.Tick(period)
		for {
			select {
			case <-done:
				return
			case <-tick:
				f(time.Since(began).Round(period))
			}
		}
	}()
	return func() {
		close(done)
		<-ended
	}
}
