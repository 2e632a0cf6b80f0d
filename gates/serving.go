package gates

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/progress"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/serving"
	"github.com/tarebench/tare/internal/tell"
)

// A servingRun is the gate under load, under way.
type servingRun struct {
	cfg    Config
	server *server
	work   *work
	share  serving.Share
	place  *placement
	rounds [][]clients.Record
}

// servingEstimate is the part of a run's length that does not depend on the server.
func servingEstimate(cfg Config) time.Duration {
	wait := max(time.Until(cfg.Shard.StartAt), 0)
	if cfg.Serving.Rate <= 0 {
		return wait
	}
	const decade = 10 * 365 * 24 * time.Hour // keeps an absurd workload from overflowing
	return min(wait, decade) + time.Duration(min(float64(cfg.Serving.NumRequests-1)/cfg.Serving.Rate, decade.Seconds())*float64(time.Second))
}

func runServing(ctx context.Context, r *report.Report, cfg Config) (write func(io.Writer) error, err error) {
	run := &servingRun{cfg: cfg}
	r.Server = settings.SafeURL(cfg.URL)
	if run.place, err = newPlacement(r, cfg); err != nil {
		return nil, err
	}
	if run.share, err = serving.Split(cfg.Serving, run.place.Index, run.place.Count); err != nil {
		return nil, err
	}
	if run.work, err = newWork(cfg); err != nil {
		return nil, err
	}
	if run.server, err = reach(ctx, cfg, cfg.URL, cfg.Serving.Pathway, run.work.client); err != nil {
		return nil, err
	}
	defer run.server.close()
	run.server.describe(r)
	run.work.describe(r)
	golden := new(tell.Golden)
	if !run.place.sharded() {
		if golden, err = serving.OpenGolden(r, cfg); err != nil {
			return nil, err
		}
	}

	defer host.Settle(nil, cmp.Or(run.share.Slots, len(run.share.IDs)))()
	if err := run.work.warmUp(ctx, r, run.server, golden.Prompts()); err != nil {
		return nil, err
	}
	err = run.takeRounds(ctx, r, golden)
	figures := run.figures(run.rounds...)
	figures.Fill(r)
	run.explain(r)
	switch {
	case run.place.sharded():
		run.place.conclude(r, figures, err == nil)
	case err == nil:
		serving.Judge(r, cfg, golden, false)
		serving.Store(r, cfg, golden, run.work.sizes)
	}
	run.place.warnIfLate(r)
	return run.writeRequests, err
}

func (run *servingRun) figures(rounds ...[]clients.Record) *serving.Figures {
	chunks := 0
	for _, records := range rounds {
		for i := range records {
			chunks += len(records[i].Outputs) + len(records[i].Others)
		}
	}
	f := serving.NewFigures(run.cfg, chunks)
	for _, records := range rounds {
		for i := range records {
			f.Add(&records[i])
		}
		f.Unsent(len(run.share.IDs) - len(records))
		f.EndRound()
	}
	return f
}

// takeRounds loads the server until there is a verdict, or enough for a new baseline.
func (run *servingRun) takeRounds(ctx context.Context, r *report.Report, golden *tell.Golden) error {
	if err := run.place.approach(ctx); err != nil {
		return err
	}
	b := newBudget(ctx, run.cfg, golden, regress.BaselineRounds, run.cfg.Serving.MaxRounds)
	for {
		began := time.Now()
		records := run.takeRound(ctx)
		took := time.Since(began)
		run.rounds = append(run.rounds, records)
		if err := cmp.Or(context.Cause(ctx), run.work.cut(records, golden.File != nil)); err != nil || run.place.sharded() {
			return err
		}
		var one, all report.Report
		run.figures(records).Fill(&one)
		r.Rounds = append(r.Rounds, serving.Round(len(run.rounds), &one))
		if run.figures(run.rounds...).Fill(&all); !serving.Objectives(&all, run.cfg) {
			return nil // more rounds must not wash a failure out
		}
		more, err := b.another(ctx, r, len(run.rounds), took, func() bool { return serving.WantsMore(run.cfg, golden.File, r.Rounds) })
		if !more {
			return err
		}
	}
}

func (run *servingRun) takeRound(ctx context.Context) []clients.Record {
	ids := run.share.IDs
	step := progress.Begin(ctx, fmt.Sprintf("round %d", len(run.rounds)+1), len(ids))
	p := plan(run.cfg, len(ids), func(i int) clients.Request { return run.work.request(ids[i]) })
	p.Arrivals, p.Concurrency, p.Finished = run.share.Arrivals, run.share.Slots, func(*clients.Record) { step.Done() }
	if len(run.rounds) == 0 {
		p.Start = run.place.start
	}
	return load.Run(ctx, run.server, p)
}

// explain adds what a reader needs to trust or mend the run.
func (run *servingRun) explain(r *report.Report) {
	hinted := map[string]bool{}
	var promptTokens []int
	for _, records := range run.rounds {
		for i := range records {
			rec := &records[i]
			if rec.OK() && rec.Usage.Prompt != nil {
				promptTokens = append(promptTokens, *rec.Usage.Prompt)
			}
			if !rec.OK() && !hinted[rec.Cause] {
				hinted[rec.Cause] = true
				if hint := run.work.hint(rec); hint != "" {
					r.Warnings = append(r.Warnings, rec.Cause+hint)
				}
			}
		}
	}
	if len(promptTokens) > 0 && !run.work.builtIn {
		r.Notes = append(r.Notes, fmt.Sprintf("prompt tokens by the server's count: from %d to %d", slices.Min(promptTokens), slices.Max(promptTokens)))
	}
	warnIfUncertified(r, run.cfg)
}

func (run *servingRun) writeRequests(w io.Writer) error {
	return metrics.Write(w, func(yield func(metrics.Line) bool) {
		for n, records := range run.rounds {
			for i := range records {
				line := metrics.NewLine(&records[i])
				if line.Round = n + 1; !yield(line) {
					return
				}
			}
		}
	})
}
