package main

import (
	"context"
	"io"
	"time"

	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/sample"
)

// driveTare does all that one attempt of the preflight does, at the default limits.
func driveTare(t trial) outcome {
	cfg := fidelity.Defaults()
	cfg.Concurrency, cfg.NumSessions = t.Streams, t.Streams*t.Sessions
	if t.AtOnce {
		cfg.Rampup = new(time.Duration)
	}
	o := outcome{P99: map[string]time.Duration{}}
	ctx := host.Observe(context.Background(), func(mock host.Evidence) { o.Allocs = mock.Allocs })
	m := fidelity.Measure(ctx, cfg, t.Pathway, nil)
	must(m.Err)
	r := fidelity.Judge(m)
	must(m.WriteRequests(io.Discard))

	o.Verdict, o.Chunks = string(r.Verdict), r.Totals.Chunks/t.Sessions*(t.Sessions+1)
	for _, g := range r.Gates {
		if g.Stat != "" && g.Value != nil {
			o.P99[g.Metric] = sample.FromMillis(*g.Value)
		}
	}
	if share := r.Metrics[ttftShare].P99; share != nil {
		o.P99[ttftShare] = sample.FromMillis(*share)
	}
	return o
}
