package gates_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
)

// agents is a workload of agents that ask a question, run a tool on the answer, and ask again.
type agents struct{ count int }

func (a agents) Key() map[string]string { return map[string]string{"agents": strconv.Itoa(a.count)} }

func (a agents) Schedule(int) load.Schedule {
	system := clients.Message{Role: "system", Content: fmt.Sprintf("[%d] You plan trips.", rand.Int())} // fresh in each round
	return load.Schedule{Sessions: func(yield func(load.Session) bool) {
		for i := range a.count {
			question := fmt.Sprintf("Find trains for traveller %d.", i)
			first := clients.Request{ID: 2 * i, Prompt: question, MaxTokens: 4, KeepAnswer: true}.After(system)
			next := func(prev *clients.Record) (clients.Request, time.Duration, bool) {
				const toolTime = 5 * time.Millisecond
				req := clients.Request{ID: 2*i + 1, Prompt: "The tool found two trains.", MaxTokens: 4}.After(system,
					clients.Message{Role: "user", Content: question}, clients.Message{Role: "assistant", Content: prev.Answer})
				return req, toolTime, prev.OK() && prev.Turn == 1
			}
			if !yield(load.Session{First: first, Next: next}) {
				return
			}
		}
	}}
}

// This workload says what to send, and leaves the load to the settings.
func ExampleWorkload() {
	cfg := gates.Defaults()
	cfg.Serving.Rate = 200
	cfg.Serving.SLO.TTFT = time.Minute
	r := gates.Run(context.Background(), gates.Check{Kind: report.Serving, Workload: agents{count: 10}}, cfg).Report

	fmt.Println(r.Verdict, "with", r.Requests.OK, "requests, of which", r.Metrics[report.AtTurn(report.MetricTTFT, 2)].N, "were second turns")
	// Output: PASS with 20 requests, of which 10 were second turns
}
