package fidelity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/mockserver"
)

// A Measurement holds the two record books of one pathway. The measured requests
// have the ids 0 to Config.NumSessions-1, and warm-up requests are in neither book.
type Measurement struct {
	Config    Config
	Pathway   string
	OwnClient bool // the client was not tare's, so it has no kernel stamps

	Client []clients.Record
	Mock   []mockserver.Record
	Host   HostEvidence

	// Err says why the run could not be made or finished. The books then hold
	// what there was.
	Err error

	header  report.Report // as the run began
	mockCPU time.Duration
}

// HostEvidence is what the machine did during a run: Stalls, each From and To a
// stamp, and the durations Stolen, Throttled and CPU.
type HostEvidence = host.Evidence

// Measure runs one pathway against a mock in a process of its own. A nil newClient
// stands for tare's own client. While it runs, this process keeps off the mock's
// CPUs, and collects garbage less often.
func Measure(ctx context.Context, cfg Config, pathway string, newClient NewClient) *Measurement {
	m := &Measurement{Config: cfg, Pathway: pathway, OwnClient: newClient != nil}
	w, err := newWorkload(settings.Preflight(cfg), pathway, m.OwnClient)
	m.header = runner.Configured(runner.Job{Check: report.Preflight}, w.Preflight).Begin(pathway).Report
	tooMuch := cmp.Or(host.CheckFiles(w.streams(), w.loadSetting()),
		w.footprint().Check("num_sessions, "+w.loadSetting()+", or the length of the input or the answers"))
	m.Err = cmp.Or(err, settings.Validate(w.Preflight), abort.With(report.AbortHost, tooMuch))
	if m.Err == nil {
		m.Err = abort.After(ctx, m.run(ctx, w, newClient))
	}
	return m
}

func (m *Measurement) run(ctx context.Context, w workload, newClient NewClient) (err error) {
	var mockSaw host.Evidence
	mock, err := mockserver.Start(host.Observe(ctx, func(e host.Evidence) { mockSaw = e }), w.mock())
	if err != nil {
		return err
	}
	cpus, _ := host.SplitCPUs()
	var began, ended clock.Time
	defer func() {
		err = errors.Join(err, mock.Close())
		// The mock's witness also watched the warm-up.
		during := slices.DeleteFunc(mockSaw.Stalls, func(s host.Stall) bool { return s.To < began || s.From > ended })
		if len(cpus) == 0 {
			m.Host.Stalls, during = m.Host.Stalls.Unqueued(), during.Unqueued()
		}
		m.Host.Stalls, m.mockCPU = host.Merge(m.Host.Stalls, during), mockSaw.CPU
	}()

	url := w.url(mock)
	var client clients.Client
	if newClient != nil {
		client = newClient(url)
	} else {
		builtin, err := w.client(mock)
		if err != nil {
			return err
		}
		defer builtin.Close()
		client = builtin
	}
	defer host.Settle(cpus, w.streams(), url)()

	if w.Warmup {
		warm := load.Play(ctx, client, w.plan(ctx, "warming up", w.NumSessions, w.streams(), 1))
		if ctx.Err() == nil && !slices.ContainsFunc(warm, func(r clients.Record) bool { return len(r.Outputs) > 0 }) {
			return abort.With(report.AbortServerFailed, fmt.Errorf("no warm-up request to %s got any output: %s", secret.SafeURL(url), warm[0].Error))
		}
	}
	plan := w.plan(ctx, "measuring", 0, w.NumSessions, w.requests())
	plan.Rampup = w.rampup()
	if w.Rate > 0 {
		plan = atRate(plan, load.Poisson(w.conversations(), w.Rate, arrivalSeed))
	}
	stopWatching := host.Watch()
	began = clock.Now()
	m.Client = load.Play(ctx, client, plan)
	ended, m.Host = clock.Now(), stopWatching()

	// The book is wanted even after an interruption.
	fetch, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
	defer cancel()
	m.Mock, err = mock.Records(fetch)
	if w.Warmup {
		m.Mock = slices.DeleteFunc(m.Mock, func(r mockserver.Record) bool { return r.ID >= w.NumSessions && r.ID < w.NumSessions+w.streams() })
	}
	return errors.Join(context.Cause(ctx), err)
}

// WriteRequests writes requests.jsonl: a line for each request, with the stamps of both books.
func (m *Measurement) WriteRequests(w io.Writer) error {
	theirs := map[int]*mockserver.Record{}
	for i := range m.Mock {
		theirs[m.Mock[i].ID] = &m.Mock[i]
	}
	nanos := func(to []int64, stamps []mockserver.Stamp) []int64 {
		for _, s := range stamps {
			to = append(to, int64(s))
		}
		return to
	}
	return metrics.Write(w, func(yield func(metrics.Line) bool) {
		side := metrics.MockSide{Sent: []int64{}}
		for i := range m.Client {
			line := metrics.NewLine(&m.Client[i])
			if r := theirs[line.ID]; r != nil {
				side = metrics.MockSide{Received: int64(r.Received), Start: int64(r.Start), Repeats: r.Repeats,
					Sent: nanos(side.Sent[:0], r.Sent), Inputs: nanos(side.Inputs[:0], r.Inputs)}
				line.Mock = &side
			}
			if !yield(line) {
				return
			}
		}
	})
}
