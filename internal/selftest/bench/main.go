//go:build linux

// Command bench measures how well tare keeps time, beside two other designs in the
// same run: a plain net/http client and server with time.Sleep, and the floor, a
// minimal pair with a precise timer, kernel stamps and no JSON.
//
// It prints Go benchmark format. Each trial is a process of its own, and the three
// take turns, so that a spell of noise falls on all of them.
//
//	go run ./internal/selftest/bench -count 3
//	go run ./internal/selftest/bench -loads
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/perf/benchfmt"

	"github.com/tarebench/tare/internal/ground/machine/host"
)

// The workload is the preflight's default.
const (
	chunks   = 100
	first    = 200 * time.Millisecond
	gap      = 20 * time.Millisecond
	session  = first + (chunks-1)*gap
	trialEnv = "_TARE_BENCH_TRIAL"
	serveEnv = "_TARE_BENCH_SERVE"
)

// A trial is one run of one design.
type trial struct {
	Design   string // tare, plain or floor
	Streams  int
	Sessions int    // measured, for each stream, after one to warm up
	Pathway  string // tare only
	AtOnce   bool   // tare only: no ramp-up
}

// An outcome is what a trial measured.
type outcome struct {
	P99     map[string]time.Duration // by the name of the preflight's metric
	Chunks  int                      // with those of the warm-up
	Verdict string                   // tare only
	Stolen  time.Duration

	// Of client and server together, over the whole process.
	CPU       time.Duration
	Allocs    uint64
	PeakBytes int64
}

func main() {
	log.SetFlags(0)
	if design := os.Getenv(serveEnv); design != "" {
		serve(design)
		return
	}
	if text := os.Getenv(trialEnv); text != "" {
		runTrial(text)
		return
	}
	streams := flag.String("streams", "50,500,1000", "concurrent streams to compare the designs at")
	count := flag.Int("count", 1, "times to run each trial")
	loads := flag.Bool("loads", false, "instead, run tare alone at its other heavy loads, and at ten times the requests")
	flag.Parse()

	out := benchfmt.NewWriter(os.Stdout)
	for round := range *count {
		if *loads {
			heavyLoads(out)
			continue
		}
		for field := range strings.SplitSeq(*streams, ",") {
			n, err := strconv.Atoi(field)
			if err != nil || n < 1 || n > 10000 {
				log.Fatalf("-streams: %q is not a number from 1 to 10000", field)
			}
			compareDesigns(out, n, round)
		}
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func compareDesigns(out *benchfmt.Writer, streams, round int) {
	designs := []string{"tare", "plain", "floor"}
	values := map[string][]benchfmt.Value{}
	for i := range designs {
		design := designs[(i+round)%len(designs)]
		values[design] = trial{Design: design, Streams: streams, Sessions: 3, Pathway: "chat"}.spawn().values()
		write(out, fmt.Sprintf("KeepTime/streams=%d/design=%s", streams, design), values[design])
	}
	for _, other := range designs[1:] {
		var ratios []benchfmt.Value
		for _, v := range values["tare"] {
			i := slices.IndexFunc(values[other], func(o benchfmt.Value) bool { return o.Unit == v.Unit })
			if i >= 0 && values[other][i].Value > 0 && v.Unit != "stolen-ns" {
				name := strings.NewReplacer("-ns", "", "-B", "", "/", "-per-").Replace(v.Unit)
				ratios = append(ratios, benchfmt.Value{Value: v.Value / values[other][i].Value, Unit: name + "-ratio"})
			}
		}
		write(out, fmt.Sprintf("TareOver/streams=%d/design=%s", streams, other), ratios)
	}
}

func heavyLoads(out *benchfmt.Writer) {
	run := func(name string, t trial) outcome {
		t.Design, t.Streams = "tare", 500
		o := t.spawn()
		write(out, "Load/streams=500/load="+name, o.values())
		return o
	}
	run("chat_at_once", trial{Pathway: "chat", Sessions: 3, AtOnce: true})
	for _, pathway := range []string{"tts", "realtime_tts", "stt"} {
		run(pathway, trial{Pathway: pathway, Sessions: 3})
	}
	one, ten := run("chat", trial{Pathway: "chat", Sessions: 3}), run("chat_ten_times", trial{Pathway: "chat", Sessions: 30})
	write(out, "TenTimesTheRequests/streams=500", []benchfmt.Value{
		{Value: float64(ten.CPU) / float64(one.CPU), Unit: "cpu-ratio"},
		{Value: float64(ten.PeakBytes-one.PeakBytes) / float64(ten.Chunks-one.Chunks), Unit: "more-peak-B/chunk"},
	})
}

func write(out *benchfmt.Writer, name string, values []benchfmt.Value) {
	for i, v := range values {
		values[i].Value, _ = strconv.ParseFloat(strconv.FormatFloat(v.Value, 'g', 4, 64), 64) // it was just formatted
	}
	must(out.Write(&benchfmt.Result{Name: benchfmt.Name(name), Iters: 1, Values: values}))
}

func (o outcome) values() []benchfmt.Value {
	values := []benchfmt.Value{
		{Value: float64(o.CPU) / float64(o.Chunks), Unit: "cpu-ns/chunk"},
		{Value: float64(o.Allocs) / float64(o.Chunks), Unit: "allocs/chunk"},
		{Value: float64(o.PeakBytes), Unit: "peak-B"},
		{Value: float64(o.Stolen), Unit: "stolen-ns"},
	}
	if o.Verdict != "" {
		passed := benchfmt.Value{Unit: "passed"}
		if o.Verdict == "PASS" {
			passed.Value = 1
		}
		values = append(values, passed)
	}
	for _, name := range slices.Sorted(maps.Keys(o.P99)) {
		unit := strings.ReplaceAll(strings.TrimSuffix(name, "_ms"), "_", "-") + "-p99-ns"
		values = append(values, benchfmt.Value{Value: float64(o.P99[name]), Unit: unit})
	}
	return values
}

func (t trial) spawn() (o outcome) {
	text, err := json.Marshal(t)
	must(err)
	cmd := again(trialEnv + "=" + string(text))
	answer, err := cmd.Output()
	must(err)
	must(json.Unmarshal(answer, &o))
	log.Printf("%s, %s, %d streams %s", t.Design, t.Pathway, t.Streams, o.Verdict)
	return o
}

// again returns a command that runs this program with one more variable.
func again(variable string) *exec.Cmd {
	self, err := os.Executable()
	must(err)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), variable), os.Stderr
	return cmd
}

func runTrial(text string) {
	var t trial
	must(json.Unmarshal([]byte(text), &t))
	run, stolen := driveProbe, host.Stolen()
	if t.Design == "tare" {
		run = driveTare
	}
	o := run(t)
	o.Allocs, o.Stolen = o.Allocs+host.Allocs(), host.Stolen()-stolen
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		must(syscall.Getrusage(who, &usage))
		o.CPU += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		o.PeakBytes += 1024 * int64(usage.Maxrss) //nolint:unconvert // it has 32 bits on some systems
	}
	must(json.NewEncoder(os.Stdout).Encode(o))
}
