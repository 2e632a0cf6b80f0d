//go:build linux

// Command bench measures tare itself, in these parts:
//
//	cost     CPU per chunk of a run under load and of its mock, beside the least that the machine needs
//	error    the error in TTFT of tare's client and of a plain net/http client, on the same mock
//	traffic  how late a run under load sends heavy traffic, and its memory
//	growth   the same, and at ten times the work
//	loads    the preflight at its heavy loads
//
// It prints Go benchmark format. Each trial has processes of its own, and those that are
// compared take turns, so that a spell of noise falls on both.
//
//	go run ./internal/selftest/bench -count 3 cost error
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/perf/benchfmt"
)

func main() {
	log.SetFlags(0)
	if text := os.Getenv(trialEnv); text != "" {
		runTrial(text)
		return
	}
	list := flag.String("streams", "50,500,1000", "concurrent streams, for cost and error")
	count := flag.Int("count", 1, "times to run each trial")
	only := flag.String("load", "", "the one of the loads to run, such as chat_1000")
	pathways := flag.String("pathways", "chat,responses,messages", "for cost")
	tare := flag.String("tare", "", "the path of another build to measure, for cost, traffic and growth")
	flag.Parse()
	streams := parseStreams(*list)
	parts := flag.Args()
	if len(parts) == 0 {
		parts = []string{"cost", "error", "traffic"}
	}

	out, w := benchfmt.NewWriter(os.Stdout), newWorkshop(*tare)
	defer os.RemoveAll(w.dir)
	for _, part := range parts {
		switch part {
		case "cost":
			w.compareCosts(out, streams, strings.Split(*pathways, ","), *count)
		case "traffic", "growth":
			w.heavyTraffic(out, *only, *count, part == "growth")
		case "error":
			compareClients(out, streams, *count)
		case "loads":
			heavyLoads(out, *only, *count)
		default:
			must(fmt.Errorf("%q is not cost, error, traffic, growth or loads", part))
		}
	}
}

func parseStreams(list string) (streams []int) {
	for field := range strings.SplitSeq(list, ",") {
		n, err := strconv.Atoi(field)
		if err != nil || n < 1 || n > 10000 {
			log.Fatalf("-streams: %q is not a number from 1 to 10000", field)
		}
		streams = append(streams, n)
	}
	return streams
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// inTurn runs a and b, and in every other round b first.
func inTurn(round int, a, b func()) {
	if round%2 == 1 {
		a, b = b, a
	}
	a()
	b()
}

func write(out *benchfmt.Writer, name string, values []benchfmt.Value) {
	for i, v := range values {
		values[i].Value, _ = strconv.ParseFloat(strconv.FormatFloat(v.Value, 'g', 4, 64), 64) // it was just formatted
	}
	must(out.Write(&benchfmt.Result{Name: benchfmt.Name(name), Iters: 1, Values: values}))
}
