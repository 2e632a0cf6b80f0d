// Package own_test is a user's program with a workload of its own, written against 8e2cbc0. It
// must go on compiling and passing as it is.
package own_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
)

func TestMain(m *testing.M) { os.Exit(fidelity.Main(m)) }

type agents struct{ count int }

func (a agents) Key() map[string]string { return map[string]string{"agents": strconv.Itoa(a.count)} }

func (a agents) Schedule(int) load.Schedule {
	system := clients.Message{Role: "system", Content: fmt.Sprintf("[%d] You plan trips.", rand.Int())}
	return load.Schedule{Sessions: func(yield func(load.Session) bool) {
		for i := range a.count {
			first := clients.Request{ID: 2 * i, Prompt: "Find trains.", MaxTokens: 4, KeepAnswer: true}.After(system)
			next := func(prev *clients.Record) (clients.Request, time.Duration, bool) {
				answer := clients.Message{Role: "assistant", Content: prev.Answer}
				req := clients.Request{ID: 2*i + 1, Prompt: "Book one.", MaxTokens: 4}.After(system, answer)
				return req, time.Millisecond, prev.OK() && prev.Turn == 1
			}
			if !yield(load.Session{First: first, Next: next}) {
				return
			}
		}
	}}
}

func TestAgents(t *testing.T) {
	r := gates.Assert(t, gates.Check{Kind: report.Serving, Workload: agents{count: 4}}, gates.Settings(t))
	rounds := len(r.Rounds)
	assert.Equal(t, 8*rounds, r.Requests.OK)
	assert.Equal(t, 4*rounds, r.Metrics[report.AtTurn(report.MetricTTFT, 2)].N)
}
