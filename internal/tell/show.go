package tell

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/escape"
	"github.com/tarebench/tare/internal/ground/progress"
)

// showProgress logs a line every few seconds. go test holds that back when it
// runs several packages, so a terminal also gets a line that is rewritten in place.
func showProgress(t *testing.T, meter *progress.Meter) (stop func()) {
	const logEvery, clearLine = 5, "\r\x1b[K"
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
		draw := func(string) {}
		if err == nil {
			defer tty.Close()
			draw = func(text string) { fmt.Fprint(tty, clearLine+escape.Cut(text, 76)+"\r") }
			defer draw("")
		}
		for seconds, tick := 1, time.Tick(time.Second); ; seconds++ {
			select {
			case <-done:
				return
			case <-tick:
			}
			line := fmt.Sprintf("%ds: %v", seconds, meter)
			if seconds%logEvery == 0 {
				draw("")
				fmt.Fprintln(t.Output(), line)
			} else {
				draw(escape.Line(t.Name()) + " " + line)
			}
		}
	})
	return func() {
		close(done)
		wg.Wait()
	}
}

// annotate publishes the verdict and headline figures, which gotestsum turns into
// JUnit properties.
func annotate(t *testing.T, r *report.Report, dir string) {
	figure := func(key string, v *float64) {
		if v != nil {
			t.Attr(key, strconv.FormatFloat(*v, 'g', 6, 64))
		}
	}
	t.Attr("verdict", string(r.Verdict))
	t.Attr("requests.ok", strconv.Itoa(r.Requests.OK))
	t.Attr("requests.failed", strconv.Itoa(r.Requests.Failed))
	figures := headline(r)
	for _, f := range figures {
		figure(strings.ReplaceAll(f.name, " ", "."), f.value)
	}
	t.Attr("report", escape.Line(dir))
}

type namedFigure struct {
	name  string
	value *float64
}

// headline returns the figures that stand for a run, each once.
func headline(r *report.Report) (figures []namedFigure) {
	seen := map[string]bool{}
	add := func(name string, v *float64) {
		if !seen[name] {
			seen[name], figures = true, append(figures, namedFigure{name, v})
		}
	}
	if r.Check == report.Serving {
		add("ttft_ms p50", r.Metrics["ttft_ms"].P50)
		add("ttft_ms p99", r.Metrics["ttft_ms"].P99)
		add("itl_ms p50", r.Metrics["itl_ms"].P50)
		add("itl_ms p99", r.Metrics["itl_ms"].P99)
		add("output_tokens_per_s", r.Totals.OutputTokensPerS)
	}
	for _, g := range r.Gates {
		add(g.Label(), g.Value)
	}
	return figures
}

// sweepTable has a row for each run of a sweep, with its first few headline figures.
func sweepTable(runs []*report.Report) string {
	const mostColumns = 5
	var names []string
	values := make([]map[string]*float64, len(runs))
	seen := map[string]bool{}
	for i, r := range runs {
		values[i] = map[string]*float64{}
		for _, f := range headline(r) {
			if values[i][f.name] = f.value; f.value != nil && !seen[f.name] && len(names) < mostColumns {
				seen[f.name], names = true, append(names, f.name)
			}
		}
	}
	rows := [][]string{append([]string{"sweep", "verdict"}, names...)}
	for i, r := range runs {
		row := []string{r.Name, string(r.Verdict)}
		for _, name := range names {
			cell := "-"
			if v := values[i][name]; v != nil {
				cell = fmt.Sprintf("%.3f", *v)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	if len(runs) == 0 {
		return ""
	}
	return escape.Table(rows)
}
