package gotest

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/runner"
)

// display logs progress to w. go test holds that back when it runs several packages, so a
// terminal also gets a line that is rewritten in place.
func display(w io.Writer, verbose bool) runner.Display {
	return func(name string, meter *progress.Meter) (stop func()) {
		tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
		if err != nil {
			return runner.LogProgress(w, verbose)(name, meter)
		}
		stopLog := runner.LogProgress(clearing{w, tty}, verbose)(name, meter)
		stopLine := runner.Every(time.Second, func(time.Duration) { redraw(tty, escape.Line(name+" "+meter.Status().String())) })
		return func() {
			stopLine()
			stopLog()
			redraw(tty, "")
			_ = tty.Close()
		}
	}
}

// clearing takes the line off the terminal before a write that may show there.
type clearing struct{ w, terminal io.Writer }

func (c clearing) Write(p []byte) (int, error) {
	redraw(c.terminal, "")
	return c.w.Write(p)
}

func redraw(terminal io.Writer, text string) {
	const clearLine, width = "\r\x1b[K", 76
	fmt.Fprint(terminal, clearLine+escape.Cut(text, width)+"\r")
}
