package report

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/perf/benchfmt"
)

// A benchFigure is one value of a line in benchmark format.
type benchFigure struct {
	length string // the prompt length, if the figure has one
	unit   string
	better string // higher or lower
	value  *float64
}

// WriteBench writes the headline figures of r in Go benchmark format, as one
// sample for benchstat. TestTTFT/cold becomes BenchmarkTTFT/cold/length=256, with
// a line for each prompt length. A run that was aborted or measured nothing writes
// nothing.
//
// The output is made to be appended to one file, run after run. It comes in a
// single Write, and has no configuration lines, since benchstat does not compare
// files in which those differ.
func (r *Report) WriteBench(w io.Writer) error {
	if r.Aborted {
		return nil
	}
	var units, results []benchfmt.Record
	declared, lines := map[string]bool{}, map[string]*benchfmt.Result{}
	for _, f := range r.benchFigures() {
		if f.value == nil || Figure(*f.value) == nil {
			continue
		}
		if !declared[f.unit] {
			declared[f.unit] = true
			key := benchfmt.UnitMetadataKey{Unit: f.unit, Key: "better"}
			units = append(units, &benchfmt.UnitMetadata{UnitMetadataKey: key, OrigUnit: f.unit, Value: f.better})
		}
		line := lines[f.length]
		if line == nil {
			line = &benchfmt.Result{Name: benchName(r.Name, f.length), Iters: 1}
			lines[f.length], results = line, append(results, line)
		}
		// Nine decimals keep every nanosecond, and none of the noise of division.
		line.Values = append(line.Values, benchfmt.Value{Value: math.Round(*f.value*1e9) / 1e9, Unit: f.unit})
	}
	var buf bytes.Buffer
	out := benchfmt.NewWriter(&buf)
	for _, record := range slices.Concat(units, results) {
		if err := out.Write(record); err != nil {
			return err
		}
	}
	_, err := buf.WriteTo(w)
	return err
}

func (r *Report) benchFigures() []benchFigure {
	if r.Check == Capacity || r.Check == Search { // its metrics belong to whichever load the search ended on
		result, _ := r.found()
		d := Define(result.Metric)
		return []benchFigure{{"", d.Unit, d.better(), result.Value}}
	}
	var figures []benchFigure
	for _, g := range r.Gates {
		if r.Check.Traits().Paired && g.Unit == "ratio" && (g.Stat == "p50" || g.Stat == "") {
			d := Define(g.Metric)
			_, length, _ := strings.Cut(g.Metric, "/")
			figures = append(figures, benchFigure{length, benchUnit(d, strings.TrimPrefix(g.Stat+"-ratio", "-")), d.better(), g.Value})
		}
	}
	for _, name := range r.headlineMetrics() {
		figures = append(figures, metricFigures(name, r.Metrics[name])...)
	}
	for _, d := range catalog {
		if d.Headline && d.total != nil && r.Check.Traits().UnderLoad && r.Requests.OK > 0 {
			figures = append(figures, benchFigure{"", d.Unit, d.better(), d.total(r.Totals)})
		}
	}
	return figures
}

// metricFigures gives the median and the tail of a latency, and the median of anything else.
func metricFigures(name string, m Metric) (figures []benchFigure) {
	d := Define(name)
	_, length, _ := strings.Cut(name, "/")
	if d.Unit != "ms" {
		return []benchFigure{{length, benchUnit(d, "p50"), d.better(), m.P50}}
	}
	tail := "p99"
	if length != "" {
		tail = "p90" // a length has so few samples that its p99 is the slowest one
	}
	for _, stat := range []string{"p50", tail} {
		if ms := m.Stat(stat); ms != nil {
			figures = append(figures, benchFigure{length, benchUnit(d, stat+"-sec"), d.better(), Figure(*ms / 1000)})
		}
	}
	return figures
}

func benchUnit(d Definition, suffix string) string {
	return strings.ReplaceAll(shortName(d.Name), " ", "-") + "-" + suffix
}

func (d Definition) better() string {
	if d.HigherIsBetter {
		return "higher"
	}
	return "lower"
}

var (
	benchUnsafe = regexp.MustCompile(`[^\pL\pN_./=,+#-]`)
	// benchstat takes the -3 of a name that ends in llama-3 for GOMAXPROCS.
	benchProcs = regexp.MustCompile(`-(\d*)$`)
)

// benchName returns what follows "Benchmark" in a line of the test's figures.
func benchName(test, length string) benchfmt.Name {
	name := cmp.Or(strings.TrimPrefix(test, "Test"), "Test")
	if turn, ok := strings.CutPrefix(length, turnPrefix); ok {
		name += "/turn=" + turn
	} else if length != "" {
		name += "/length=" + length
	}
	runes := []rune(benchProcs.ReplaceAllString(benchUnsafe.ReplaceAllString(name, "_"), "_$1"))
	runes[0] = unicode.ToUpper(runes[0])
	return benchfmt.Name(string(runes))
}
