package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/figure"
)

// A Definition says what a figure is. Tables, plots, gates, benchmark format and
// comparisons all go by it.
type Definition struct {
	Name           string
	Unit           string
	Source         Source
	HigherIsBetter bool

	// Floor is the share of the setting ttft.noise_floor_ms up to which a change is
	// never a slowdown.
	Floor float64

	// Headline marks the few figures that stand for a run.
	Headline bool

	// Stored lists what the gate under load holds to its baseline.
	Stored []StoredSeries

	Stage  bool     // it is a stretch of a request's way
	PartOf []string // the metrics that it adds to

	total func(Totals) *float64 // nil unless it is a field of Totals
}

// A Source says whose doing a figure describes.
type Source int

// The sources.
const (
	FromClient  Source = iota // the server, as the client saw it
	FromHarness               // tare itself
	FromMock                  // the preflight's mock
	FromServer                // the server, by its own account
	FromGPU                   // its GPUs, by theirs
)

// A StoredSeries is one statistic of a figure in a golden file.
type StoredSeries struct {
	Stat string // empty for a total
	Name string
}

// Catalog returns the definitions of all figures, in display order.
func Catalog() []Definition { return slices.Clone(catalog) }

// Define returns the definition of a figure, with or without a suffix such as /256. One
// that this release does not know is taken for a latency.
func Define(name string) Definition {
	if i := catalogIndex(name); i < len(catalog) {
		return catalog[i]
	}
	return Definition{Name: name, Unit: "ms", Floor: 1}
}

// catalogIndex puts an unknown name last.
func catalogIndex(name string) int {
	metric := figure.Parse(name).Metric
	if i := slices.IndexFunc(catalog, func(d Definition) bool { return d.Name == metric }); i >= 0 {
		return i
	}
	return len(catalog)
}

// Value returns a statistic of the metric, such as "p50", or the figure itself if it is
// one of the totals. It is nil if the run has none.
func (d Definition) Value(metrics map[string]Metric, totals Totals, stat string) *float64 {
	if d.total != nil {
		return d.total(totals)
	}
	return metrics[d.Name].Stat(stat)
}

// AtLength returns the key of a metric at one prompt length, such as "ttft_ms/256".
func AtLength(metric string, tokens int) string { return metric + "/" + strconv.Itoa(tokens) }

// AtTurn returns the key of a metric at one turn of a conversation, such as "ttft_ms/turn2".
func AtTurn(metric string, turn int) string { return metric + "/" + figure.ByTurn + strconv.Itoa(turn) }

// compareFigures puts the names of figures in display order.
func compareFigures(a, b string) int {
	return cmp.Or(catalogIndex(a)-catalogIndex(b), figure.Parse(a).Group.Number()-figure.Parse(b).Group.Number(), cmp.Compare(a, b))
}

// A namedMetric is an entry of Report.Metrics, with what its key says.
type namedMetric struct {
	Metric
	Definition
	name string
	key  figure.Key
}

// metrics returns r.Metrics in display order.
func (r *Report) metrics() (all []namedMetric) {
	for _, name := range slices.SortedFunc(maps.Keys(r.Metrics), compareFigures) {
		all = append(all, namedMetric{r.Metrics[name], Define(name), name, figure.Parse(name)})
	}
	return all
}

// StageMetrics returns the keys of the measured metrics that are a stretch of a request's way, in its order.
func (r *Report) StageMetrics() (names []string) {
	for _, m := range r.metrics() {
		if m.Stage && m.key.Group.By != figure.ByTurn && m.P50 != nil && m.P99 != nil {
			names = append(names, m.name)
		}
	}
	return names
}

// MetricLabel returns the name to show for a key of r.Metrics. That is the key, but for MetricWire
// of a server that does not report its queue, such as llama.cpp: there it is mostly the queue.
func (r *Report) MetricLabel(name string) string {
	key := figure.Parse(name)
	beside := func(metric string) string { return figure.Key{Metric: metric, Group: key.Group}.String() }
	if key.Metric == MetricWire && r.Metrics[beside(MetricServerQueueWait)].N == 0 && r.Metrics[beside(MetricServerTotal)].N == 0 {
		return beside("queue_and_network_ms")
	}
	return name
}

// shortName is a metric's name in a legend.
func shortName(metric string) string {
	return strings.NewReplacer("lifecycle_", "", "_abs_error", "", "_ms", "", "_", " ").Replace(metric)
}
