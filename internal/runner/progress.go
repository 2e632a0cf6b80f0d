package runner

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/tarebench/tare/internal/ground/escape"
	"github.com/tarebench/tare/internal/ground/progress"
)

// showProgress logs a line every few seconds. go test holds that back when it
// runs several packages, so a terminal also gets a line that is rewritten in place.
func showProgress(meter *progress.Meter, front FrontEnd) (stop func()) {
	const secondsPerLog = 5
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		terminal := io.Discard
		if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			defer tty.Close()
			terminal = tty
		}
		defer redraw(terminal, "")
		tick := time.Tick(time.Second)
		for seconds := 1; ; seconds++ {
			select {
			case <-done:
				return
			case <-tick:
			}
			line := escape.Line(fmt.Sprintf("%ds: %v", seconds, meter))
			if seconds%secondsPerLog == 0 {
				redraw(terminal, "")
				fmt.Fprintln(front.Progress, line)
			} else {
				redraw(terminal, escape.Line(front.Name)+" "+line)
			}
		}
	})
	return func() {
		close(done)
		wg.Wait()
	}
}

func redraw(terminal io.Writer, text string) {
	const clearLine, width = "\r\x1b[K", 76
	fmt.Fprint(terminal, clearLine+escape.Cut(text, width)+"\r")
}
