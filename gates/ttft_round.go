package gates

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

// servers lets the workload send unmeasured prompts to some sides.
func (t ttftRun) servers(ctx context.Context, group []metrics.Side) (servers []workload.Server) {
	for _, side := range group {
		conn := t.sides.conn(side)
		count := func(prompt string) (int, error) {
			rec, err := conn.Probe(ctx, clients.Request{Prompt: prompt, MaxTokens: t.cfg.TTFT.MaxTokens})
			if target.ReasonedUnseen(&rec) {
				err = conn.Explain("a warm-up request", &rec)
			}
			return promptTokens(rec), err
		}
		servers = append(servers, workload.Server{Count: count, Label: conn.Label, LargerContext: conn.LargerContext()})
	}
	return servers
}

// promptTokens is 0 if the server gives no count.
func promptTokens(rec clients.Record) int {
	if rec.Usage.Prompt == nil {
		return 0
	}
	return *rec.Usage.Prompt
}

// A router sends each request to the server that its id says.
type router func(id int) clients.Client

func (r router) Prepare(req clients.Request) clients.Call { return r(req.ID).Prepare(req) }

// passes returns how often a round sends the workload.
func (t ttftRun) passes() int {
	if !t.sides.relaunched() || t.judge.Long {
		return 1
	}
	return regress.RoundsForALaunch(len(t.work.Lengths) * t.work.Repeats)
}

// measure takes one round, on all sides together or on one after the other. That of a launch may be several passes.
func (t ttftRun) measure(ctx context.Context, n int) (round metrics.Sequence, err error) {
	passes := t.passes()
	err = t.sides.visit(ctx, n, func(ctx context.Context, group, cold []metrics.Side) error {
		err := t.work.WarmUpAgain(t.servers(ctx, cold))
		var part metrics.Sequence
		for pass := (n-1)*passes + 1; pass <= n*passes && err == nil; pass++ {
			var sent metrics.Sequence
			sent, err = t.send(ctx, pass, group)
			if err == nil {
				err = t.enoughSamples(sent, pass, group)
			}
			part = append(part, sent...)
		}
		if err == nil {
			err = t.addTemplates(ctx, part)
		}
		round = append(round, part...)
		return err
	})
	return round, err
}

// send sends the requests of round n that are for a group. It stops at the first that
// invalidates the run.
func (t ttftRun) send(ctx context.Context, n int, group []metrics.Side) (metrics.Sequence, error) {
	work := t.work.On(group)
	steps, firstID := work.Steps(n), work.FirstID(n)
	connOf := func(id int) *target.Conn { return t.sides.conn(steps[id-firstID].Side) }
	plan := runner.Round{
		Common: t.cfg.Common, Workload: work, Number: n,
		Client: router(func(id int) clients.Client { return connOf(id) }),
		Retry:  func(rec *clients.Record) (time.Duration, bool) { return connOf(rec.ID).Backoff.Wait(rec) },
		Check:  func(rec *clients.Record) error { return t.validate(steps[rec.ID-firstID], rec) },
	}
	readings := make([]host.Reading, len(steps))
	if !t.judge.Paired && isOnThisHost(t.cfg) {
		plan.Between = readingHost(ctx, steps, readings)
	}
	stopGPU := t.sides.watchGPU(ctx, group...)
	for _, side := range group {
		defer t.sides.beginRound(ctx, side)()
	}
	stopWatching := host.WatchLongStalls(ctx)
	records, err := plan.Measure(ctx)
	stalls, gpu := stopWatching(), stopGPU()
	round := make(metrics.Sequence, len(records))
	for i, rec := range records {
		round[i] = metrics.Timed{Step: steps[i], Record: rec, Host: readings[i], GPU: gpu, Stalls: stalls}
	}
	return round, err
}

// readingHost returns what to call after each step, to read the host's state after the measured ones.
func readingHost(ctx context.Context, steps []metrics.Step, into []host.Reading) func() {
	gauge, done := host.NewGauge(ctx), 0
	return func() {
		if !steps[done].Priming {
			into[done] = gauge.Read()
		}
		done++
	}
}

// addTemplates measures a server's chat template once a cold prompt has found more in the
// cache than a usual one explains.
func (t ttftRun) addTemplates(ctx context.Context, round metrics.Sequence) (err error) {
	if t.work.Warm || !t.cfg.Warmup {
		return nil
	}
	for _, timed := range round {
		_, measured := t.templates[timed.Side]
		if measured || timed.Usage.Cached == nil || *timed.Usage.Cached <= regress.ColdAllowance {
			continue
		}
		t.templates[timed.Side], err = t.servers(ctx, []metrics.Side{timed.Side})[0].TemplateTokens()
		if err != nil {
			return err
		}
	}
	for i := range round {
		round[i].Template = t.templates[round[i].Side]
	}
	return nil
}

// validate returns why a request ends the run, if it does. An answer without output
// does not: it is only no sample.
func (t ttftRun) validate(step metrics.Step, rec *clients.Record) error {
	conn := t.sides.conn(step.Side)
	var err error
	switch {
	case !rec.OK() && step.Priming:
		err = conn.Explain("a priming request", rec)
	case !rec.OK() && rec.Cause != clients.CauseNoOutput:
		err = conn.Explain("a request", rec)
	case step.Priming || !t.work.Warm:
		err = t.work.CheckRead(step.Length, rec.Usage.Prompt, conn.Model == t.sides.conn(metrics.Candidate).Model)
	}
	if err != nil {
		return conn.Blame(abort.Cause(err), fmt.Errorf("at %d tokens, on %s: %w", step.Length, conn.Label, err))
	}
	return nil
}

// enoughSamples fails a round unless three quarters of the requests of each length and
// side gave a sample.
func (t ttftRun) enoughSamples(round metrics.Sequence, n int, group []metrics.Side) error {
	for _, length := range t.work.Lengths {
		for _, side := range group {
			conn := t.sides.conn(side)
			got := len(round.TTFTs(length, side))
			if 4*got >= 3*t.work.Repeats {
				continue
			}
			hint := ""
			if i := slices.IndexFunc(round, func(t metrics.Timed) bool { return !t.OK() }); i >= 0 {
				hint = conn.Hint(&round[i].Record)
			}
			err := fmt.Errorf("at %d tokens, on %s: only %d of %d requests in round %d gave a token, and a round needs three quarters: the rest had no generated output%s",
				length, conn.Label, got, t.work.Repeats, n, hint)
			return conn.Blame(report.AbortServerFailed, err)
		}
	}
	return nil
}

// profile is sides.profile, after so many rounds.
func (t ttftRun) profile(ctx context.Context, run *runner.Run, taken int) {
	warmUp := func(ctx context.Context, cold []metrics.Side) error { return t.work.WarmUpAgain(t.servers(ctx, cold)) }
	t.sides.profile(ctx, run, warmUp, func(ctx context.Context) error {
		_, err := t.send(ctx, taken*t.passes()+1, []metrics.Side{metrics.Candidate})
		return err
	})
}
