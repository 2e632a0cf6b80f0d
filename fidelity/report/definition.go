package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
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
	base, _, _ := strings.Cut(name, "/")
	if i := slices.IndexFunc(catalog, func(d Definition) bool { return d.Name == base }); i >= 0 {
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
func AtTurn(metric string, turn int) string { return metric + "/" + turnPrefix + strconv.Itoa(turn) }

const turnPrefix = "turn"

// metricNames returns the keys of r.Metrics in display order.
func (r *Report) metricNames() []string {
	length := func(name string) int {
		_, suffix, _ := strings.Cut(name, "/")
		n, _ := strconv.Atoi(strings.TrimPrefix(suffix, turnPrefix)) // 0 if there is none
		return n
	}
	return slices.SortedFunc(maps.Keys(r.Metrics), func(a, b string) int {
		return cmp.Or(cmp.Compare(catalogIndex(a), catalogIndex(b)), cmp.Compare(length(a), length(b)), cmp.Compare(a, b))
	})
}

// headlineMetrics returns the keys of the metrics that the check is about, in display
// order, if they have samples.
func (r *Report) headlineMetrics() []string {
	source := FromClient
	if r.Check == Preflight {
		source = FromHarness
	}
	return slices.DeleteFunc(r.metricNames(), func(name string) bool {
		d := Define(name)
		return !d.Headline || d.Source != source || r.Metrics[name].N == 0
	})
}

// MetricLabel returns the name to show for a key of r.Metrics. That is the key, but for MetricWire
// of a server that does not report its queue, such as llama.cpp: there it is mostly the queue.
func (r *Report) MetricLabel(name string) string {
	suffix, isWire := strings.CutPrefix(name, MetricWire)
	if isWire && r.Metrics[MetricServerQueueWait+suffix].N == 0 && r.Metrics[MetricServerTotal+suffix].N == 0 {
		return "queue_and_network_ms" + suffix
	}
	return name
}

// shortName is a metric's name in a legend.
func shortName(metric string) string {
	return strings.NewReplacer("lifecycle_", "", "_abs_error", "", "_ms", "", "_", " ").Replace(metric)
}
