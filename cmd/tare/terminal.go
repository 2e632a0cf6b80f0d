package main

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/fatih/color"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/runner"
)

// isTerminal reports whether w is a terminal that can move its cursor.
func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

var verdictColours = map[report.Verdict]*color.Color{
	report.Pass:             color.New(color.FgGreen, color.Bold),
	report.Fail:             color.New(color.FgRed, color.Bold),
	report.Inconclusive:     color.New(color.FgYellow, color.Bold),
	report.ServerAtCapacity: color.New(color.FgYellow, color.Bold),
	report.Info:             color.New(color.FgCyan),
}

// paint colours a verdict for standard output, if that is a terminal and NO_COLOR is not set.
func paint(v report.Verdict, text string) string {
	if c := verdictColours[v]; c != nil {
		return c.Sprint(text)
	}
	return text
}

// display shows progress on w: live on a terminal, and otherwise as a log.
func display(w io.Writer, verbose bool) runner.Display {
	if !isTerminal(w) {
		return runner.LogProgress(w, verbose)
	}
	return func(name string, meter *progress.Meter) (stop func()) { return showLive(w, name, meter) }
}

// showLive draws two lines, and takes them away when it is stopped. It draws seldom, and no request
// ever waits for the terminal.
func showLive(w io.Writer, name string, meter *progress.Meter) (stop func()) {
	const period, barWidth, parts = 500 * time.Millisecond, 14, 1000
	var status atomic.Pointer[progress.Status]
	status.Store(new(meter.Status()))
	text := func(of func(progress.Status) string) decor.Decorator {
		return decor.Any(func(decor.Statistics) string { return escape.Line(of(*status.Load())) })
	}
	lines := mpb.New(mpb.WithOutput(w), mpb.WithRefreshRate(period))
	meter.Say = func(line string) { fmt.Fprintln(lines, escape.Line(line)) }
	// A total of 0 never completes by itself. A run has several steps.
	bar := lines.New(0, mpb.BarStyle(), mpb.BarWidth(barWidth),
		mpb.PrependDecorators(decor.Name(escape.Line(name)+" ")),
		mpb.AppendDecorators(text(func(s progress.Status) string { return " " + s.Place() })))
	figures := lines.New(0, mpb.NopStyle(), mpb.PrependDecorators(text(func(s progress.Status) string { return "  " + s.Figures() })))
	bar.SetTotal(parts, false)

	stopReading := runner.Every(period, func(time.Duration) {
		now := meter.Status()
		status.Store(&now)
		bar.SetCurrent(int64(now.Share * parts))
	})
	return func() {
		stopReading()
		bar.Abort(true)
		figures.Abort(true)
		lines.Wait()
	}
}
