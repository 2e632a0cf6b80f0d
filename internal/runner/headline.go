package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
)

// A Figure is a value with its label, such as "ttft_ms p50".
type Figure struct {
	Label string
	Value float64
}

// Headline returns the figures that stand for a run, each once: under load the
// catalogue's headlines, and then the value of each gate.
func Headline(r *report.Report) []Figure {
	figures := loadHeadline(r)
	for _, g := range r.Gates {
		if g.Value != nil && indexOf(figures, g.Label()) < 0 {
			figures = append(figures, Figure{g.Label(), *g.Value})
		}
	}
	return figures
}

func loadHeadline(r *report.Report) (figures []Figure) {
	if t := r.Check.Traits(); !t.UnderLoad || t.FindsLoad {
		return nil
	}
	for _, d := range report.Catalog() {
		if !d.Headline || d.Source != report.FromClient {
			continue
		}
		stats := []string{""} // of a total
		if _, isMetric := r.Metrics[d.Name]; isMetric {
			stats = []string{"p50", "p99"}
		}
		for _, stat := range stats {
			if v := d.Value(r.Metrics, r.Totals, stat); v != nil {
				figures = append(figures, Figure{strings.TrimSpace(d.Name + " " + stat), *v})
			}
		}
	}
	return figures
}

func indexOf(figures []Figure, label string) int {
	return slices.IndexFunc(figures, func(f Figure) bool { return f.Label == label })
}

// SweepTable has a row for each run of a sweep, in numeric order, with its first few headline figures. It
// is empty for no runs.
func SweepTable(runs []*report.Report) string {
	if len(runs) == 0 {
		return ""
	}
	if t := runs[0].Check.Traits(); t.UnderLoad && !t.FindsLoad {
		return report.SweepTable(runs)
	}
	runs = slices.Clone(runs)
	report.SortSweep(runs)
	const columns = 5
	var labels []string
	for _, r := range runs {
		for _, f := range Headline(r) {
			if len(labels) < columns && !slices.Contains(labels, f.Label) {
				labels = append(labels, f.Label)
			}
		}
	}
	rows := [][]string{append([]string{"sweep", "verdict"}, labels...)}
	for _, r := range runs {
		figures := Headline(r)
		row := []string{r.Name, string(r.Verdict)}
		for _, label := range labels {
			cell := "-"
			if i := indexOf(figures, label); i >= 0 {
				cell = fmt.Sprintf("%.3f", figures[i].Value)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	return escape.Table(rows)
}
