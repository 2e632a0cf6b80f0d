package runner

import (
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
)

// A Figure is a value with its label, such as "ttft_ms p50".
type Figure struct {
	Label string
	Value float64
}

// Headline returns the figures that stand for a run, each once: under load the
// catalogue's headlines, and then the value of each gate.
func Headline(r *report.Report) []Figure {
	var figures []Figure
	add := func(label string, v *float64) {
		if v != nil && !slices.ContainsFunc(figures, func(f Figure) bool { return f.Label == label }) {
			figures = append(figures, Figure{label, *v})
		}
	}
	traits := r.Check.Traits()
	for _, d := range report.Catalog() {
		if !traits.UnderLoad || traits.FindsLoad || !d.Headline || d.Source != report.FromClient {
			continue
		}
		stats := []string{""} // of a total
		if _, isMetric := r.Metrics[d.Name]; isMetric {
			stats = []string{"p50", "p99"}
		}
		for _, stat := range stats {
			add(figure.Key{Metric: d.Name, Stat: stat}.String(), d.Value(r.Metrics, r.Totals, stat))
		}
	}
	for _, g := range r.Gates {
		add(g.Label(), g.Value)
	}
	return figures
}
