package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/perf/benchfmt"

	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/stats"
)

const trialEnv = "_TARE_BENCH_TRIAL"

// A trial is one attempt of the preflight, at the default limits.
type trial struct {
	Pathway  string
	Streams  int     // of a closed loop
	Rate     float64 // in its place
	Requests int
	AtOnce   bool // no ramp-up
	TLS      bool
	Plain    bool // with plainClient in place of tare's
}

// An outcome is what a trial measured.
type outcome struct {
	Figures map[string]time.Duration // by unit
	Verdict report.Verdict
	Reasons []string
	Stolen  time.Duration

	PeakBytes int64 // of client and mock together
}

func (o outcome) values() []benchfmt.Value {
	passed := benchfmt.Value{Unit: "passed"}
	if o.Verdict == report.Pass {
		passed.Value = 1
	}
	values := []benchfmt.Value{passed, {Value: float64(o.PeakBytes), Unit: "peak-B"}, {Value: float64(o.Stolen), Unit: "stolen-ns"}}
	for _, unit := range slices.Sorted(maps.Keys(o.Figures)) {
		values = append(values, benchfmt.Value{Value: float64(o.Figures[unit]), Unit: unit})
	}
	return values
}

// spawn runs t in a process of its own.
func (t trial) spawn() (o outcome) {
	text, err := json.Marshal(t)
	must(err)
	self, err := os.Executable()
	must(err)
	cmd := command(self)
	cmd.Env = append(os.Environ(), trialEnv+"="+string(text))
	answer, err := cmd.Output()
	must(err)
	must(json.Unmarshal(answer, &o))
	log.Printf("%s: %s %s", text, o.Verdict, strings.Join(o.Reasons, "; "))
	return o
}

func runTrial(text string) {
	var t trial
	must(json.Unmarshal([]byte(text), &t))
	stolen := host.Stolen()
	o := t.run()
	o.Stolen = host.Stolen() - stolen
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		must(syscall.Getrusage(who, &usage))
		o.PeakBytes += 1024 * int64(usage.Maxrss) //nolint:unconvert // it has 32 bits on some systems
	}
	must(json.NewEncoder(os.Stdout).Encode(o))
}

// run does all that one attempt of the preflight does.
func (t trial) run() outcome {
	cfg := fidelity.Defaults()
	cfg.Concurrency = max(t.Streams, 1)
	cfg.Rate = t.Rate
	cfg.NumSessions = t.Requests
	cfg.TLS = t.TLS
	if t.AtOnce {
		cfg.Rampup = new(time.Duration)
	}
	var newClient fidelity.NewClient
	if t.Plain {
		newClient = plainClient
	}
	m := fidelity.Measure(context.Background(), cfg, t.Pathway, newClient)
	must(m.Err)
	r := fidelity.Judge(m)
	must(m.WriteRequests(io.Discard))

	o := outcome{Figures: map[string]time.Duration{}, Verdict: r.Verdict, Reasons: r.Reasons}
	for _, g := range r.Gates {
		if g.Stat != "" && g.Value != nil {
			name := strings.ReplaceAll(strings.TrimSuffix(g.Metric, "_ms"), "_", "-")
			o.Figures[name+"-p99-ns"] = stats.FromMillis(*g.Value)
		}
	}
	if share := r.Metrics[report.MetricHarnessTTFTShare]; share.N > 0 {
		o.Figures["ttft-error-p50-ns"] = stats.FromMillis(*share.P50)
		o.Figures["ttft-error-p99-ns"] = stats.FromMillis(*share.P99)
	}
	return o
}
