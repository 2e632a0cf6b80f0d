package main

import (
	"fmt"

	"golang.org/x/perf/benchfmt"
)

const requestsPerStream = 3

// compareClients puts both clients through the preflight, so that scheduler, mock and CPUs are the same.
func compareClients(out *benchfmt.Writer, streams []int, count int) {
	for round := range count {
		for _, n := range streams {
			run := func(client string, plain bool) func() {
				t := trial{Pathway: "chat", Streams: n, Requests: requestsPerStream * n, Plain: plain}
				return func() { write(out, fmt.Sprintf("Error/streams=%d/client=%s", n, client), t.spawn().values()) }
			}
			inTurn(round, run("tare", false), run("plain", true))
		}
	}
}

var loads = []struct {
	name string
	trial
}{
	{"chat_1000", trial{Pathway: "chat", Streams: 1000, Requests: 3000}},
	{"chat_at_once", trial{Pathway: "chat", Streams: 500, Requests: 1500, AtOnce: true}},
	{"chat_rate", trial{Pathway: "chat", Rate: 300, Requests: 3000}},
	{"chat_tls", trial{Pathway: "chat", Streams: 500, Requests: 1500, TLS: true}},
	{"tts", trial{Pathway: "tts", Streams: 500, Requests: 1500}},
	{"realtime_tts", trial{Pathway: "realtime_tts", Streams: 500, Requests: 1500}},
	{"stt", trial{Pathway: "stt", Streams: 500, Requests: 1500}},
}

// heavyLoads runs them all, unless only names one.
func heavyLoads(out *benchfmt.Writer, only string, count int) {
	for range count {
		for _, l := range loads {
			if only == "" || only == l.name {
				write(out, "Load/load="+l.name, l.spawn().values())
			}
		}
	}
}
