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

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/figure"
)

// A benchFigure is one value of a line in benchmark format.
type benchFigure struct {
	group  figure.Group // which has a line of its own
	unit   string
	better string // higher or lower
	value  float64
}

// WriteBench writes the headline figures of r in Go benchmark format, as one
// sample for benchstat. TestTTFT/cold becomes BenchmarkTTFT/cold/length=256, with
// a line for each prompt length. A run that was aborted or measured nothing writes
// nothing.
//
// The output is made to be appended to one file, run after run. It comes in a
// single Write, and has no configuration lines, since benchstat does not compare
// files in which those differ unless it is told to.
func (r *Report) WriteBench(w io.Writer) error { return r.writeBench(w, nil) }

// WriteBenchWithConfig is WriteBench with the lines commit and workload, as bench.txt has them for benchstat -col commit.
func (r *Report) WriteBenchWithConfig(w io.Writer) error {
	return r.writeBench(w, []benchfmt.Config{
		{Key: "commit", Value: []byte(escape.Bounded(cmp.Or(strings.TrimSpace(r.Commit), "unknown"))), File: true},
		{Key: "workload", Value: []byte(r.workWithDigest()), File: true},
	})
}

func (r *Report) writeBench(w io.Writer, config []benchfmt.Config) error {
	var units, results []benchfmt.Record
	declared := map[string]bool{}
	lines := map[figure.Group]*benchfmt.Result{}
	for _, f := range r.benchFigures() {
		if !declared[f.unit] {
			declared[f.unit] = true
			key := benchfmt.UnitMetadataKey{Unit: f.unit, Key: "better"}
			units = append(units, &benchfmt.UnitMetadata{UnitMetadataKey: key, OrigUnit: f.unit, Value: f.better})
		}
		if lines[f.group] == nil {
			lines[f.group] = &benchfmt.Result{Config: config, Name: benchName(r.Name, f.group), Iters: 1}
			results = append(results, lines[f.group])
		}
		lines[f.group].Values = append(lines[f.group].Values, benchfmt.Value{Value: f.value, Unit: f.unit})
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

// BenchMetrics returns the figures of WriteBench by their units, as testing.B.ReportMetric takes them. A benchmark
// has one line, so a prompt length or a turn opens the unit, as in 256-ttft-p50-sec and turn2-ttft-p50-sec.
func (r *Report) BenchMetrics() map[string]float64 {
	metrics := map[string]float64{}
	for _, f := range r.benchFigures() {
		if f.group.By != "" {
			f.unit = benchUnsafe.ReplaceAllString(f.group.String(), "_") + "-" + f.unit
		}
		metrics[f.unit] = f.value
	}
	return metrics
}

func (r *Report) benchFigures() (figures []benchFigure) {
	add := func(d Definition, group figure.Group, unit string, v *float64) {
		if v == nil || Figure(*v) == nil || r.Aborted {
			return
		}
		better := "lower"
		if d.HigherIsBetter {
			better = "higher"
		}
		// Nine decimals keep every nanosecond, and none of the noise of division.
		figures = append(figures, benchFigure{group, unit, better, math.Round(*v*1e9) / 1e9})
	}
	if r.Check.Traits().FindsLoad { // its metrics belong to whichever load the search ended on
		result := r.loadFound()
		d := Define(result.Metric)
		if result.Unit == sessionsUnit {
			d.Unit = sessionsUnit
		}
		add(d, figure.Group{}, d.Unit, result.Value)
		return figures
	}
	for _, g := range r.Gates {
		if r.Check.Traits().Paired && g.Unit == "ratio" && (g.Stat == "p50" || g.Stat == "") {
			d := Define(g.Metric)
			add(d, g.key().Group, benchUnit(d, g.Stat+" ratio"), g.Value)
		}
	}
	for _, m := range r.headlineMetrics() {
		if m.Unit != "ms" {
			add(m.Definition, m.key.Group, benchUnit(m.Definition, "p50"), m.P50)
			continue
		}
		tail := "p99"
		if m.key.Group.By != "" {
			tail = "p90" // a group has so few samples that its p99 is the slowest one
		}
		for _, stat := range []string{"p50", tail} {
			if ms := m.Stat(stat); ms != nil {
				add(m.Definition, m.key.Group, benchUnit(m.Definition, stat+" sec"), Figure(*ms/1000))
			}
		}
	}
	for _, d := range catalog {
		if d.Headline && d.total != nil && r.servedLoad() {
			add(d, figure.Group{}, d.Unit, d.total(r.Totals))
		}
	}
	return figures
}

// benchUnit joins a figure's name and some words with dashes, as in ttft-p50-sec.
func benchUnit(d Definition, words string) string {
	return strings.Join(strings.Fields(shortName(d.Name)+" "+words), "-")
}

var (
	benchUnsafe = regexp.MustCompile(`[^\pL\pN_./=,+#-]`)
	// benchstat takes the -3 of a name that ends in llama-3 for GOMAXPROCS.
	benchProcs = regexp.MustCompile(`-(\d*)$`)
)

// benchName returns what follows "Benchmark" in a line of the test's figures.
func benchName(test string, group figure.Group) benchfmt.Name {
	name := cmp.Or(strings.TrimPrefix(test, "Test"), "Test")
	if group.By != "" {
		name += "/" + group.By + "=" + strings.ReplaceAll(group.Value, "/", "_")
	}
	runes := []rune(benchProcs.ReplaceAllString(benchUnsafe.ReplaceAllString(name, "_"), "_$1"))
	runes[0] = unicode.ToUpper(runes[0])
	return benchfmt.Name(string(runes))
}
