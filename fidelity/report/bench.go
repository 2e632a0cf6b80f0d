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

// The latencies worth following across commits, with the name that each has in
// a unit. benchstat prints a table for each unit, so the lists are kept short.
var (
	benchOfServer = map[string]string{
		"ttft_ms": "ttft", "reference_ttft_ms": "reference-ttft", "itl_ms": "itl", "e2e_ms": "e2e",
	}
	benchOfHarness = map[string]string{
		"lifecycle_ready_to_send_ms": "ready-to-send",
		"request_delivery_ms":        "request-delivery",
		"input_pacing_abs_error_ms":  "input-pacing",
		"input_delivery_ms":          "input-delivery",
		"first_chunk_delivery_ms":    "first-chunk-delivery",
		"response_delivery_ms":       "response-delivery",
	}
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
	var figures []benchFigure
	for _, g := range r.Gates {
		_, length, _ := strings.Cut(g.Metric, "/")
		switch {
		case r.Check == Capacity && g.Metric == "capacity":
			// The metrics of a search belong to whichever load it ended on.
			return []benchFigure{{"", "streams", "higher", g.Value}}
		case r.Check == Paired && g.Unit == "ratio" && g.Stat == "p50":
			figures = append(figures, benchFigure{length, "ttft-p50-ratio", "lower", g.Value})
		}
	}
	latencies := benchOfServer
	if r.Check == Preflight {
		latencies = benchOfHarness
	}
	for _, name := range r.metricNames() {
		base, length, _ := strings.Cut(name, "/")
		unit, ok := latencies[base]
		if !ok {
			continue
		}
		tail := "p99"
		if length != "" {
			tail = "p90" // a length has so few samples that its p99 is the slowest one
		}
		for _, stat := range []string{"p50", tail} {
			if ms := r.Metrics[name].Stat(stat); ms != nil {
				figures = append(figures, benchFigure{length, unit + "-" + stat + "-sec", "lower", Figure(*ms / 1000)})
			}
		}
	}
	if r.Check == Serving && r.Requests.OK > 0 {
		figures = append(figures,
			benchFigure{"", "real-time-factor-p50", "lower", r.Metrics["real_time_factor"].P50},
			benchFigure{"", "tokens/s", "higher", r.Totals.OutputTokensPerS},
			benchFigure{"", "good-requests/s", "higher", r.Totals.GoodputPerS})
	}
	return figures
}

var (
	benchUnsafe = regexp.MustCompile(`[^\pL\pN_./=,+#-]`)
	// benchstat takes the -3 of a name that ends in llama-3 for GOMAXPROCS.
	benchProcs = regexp.MustCompile(`-(\d*)$`)
)

// benchName returns what follows "Benchmark" in a line of the test's figures.
func benchName(test, length string) benchfmt.Name {
	name := cmp.Or(strings.TrimPrefix(test, "Test"), "Test")
	if length != "" {
		name += "/length=" + length
	}
	runes := []rune(benchProcs.ReplaceAllString(benchUnsafe.ReplaceAllString(name, "_"), "_$1"))
	runes[0] = unicode.ToUpper(runes[0])
	return benchfmt.Name(string(runes))
}
