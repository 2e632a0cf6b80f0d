package gates

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/secret"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

// ttftTask is the task of a gate that sends one request at a time.
func ttftTask(c Check, cfg settings.Gates) runner.Task {
	task := runner.Task{Check: c.Kind, Sharded: isShard(cfg), Run: func(ctx context.Context) runner.Outcome { return runTTFT(ctx, c, cfg) }}
	switch {
	case c.Kind == report.Long && cfg.Long.Profile == "":
		task.Skip = "set long.profile to dense or moe to gate long prompts (TARE_LONG_PROFILE=dense)"
	case c.Kind == report.Paired && cfg.Against == "":
		task.Skip = "set against to the URL of a reference server for a paired run (TARE_AGAINST)"
	case task.Sharded:
		task.Skip = "shard.count is above 1: this gate sends one request at a time, from one machine"
	}
	return task
}

// A ttftRun is such a gate under way.
type ttftRun struct {
	cfg   settings.Gates
	judge regress.TTFT
	work  *workload.Sequence
	sides []*target.Conn // by metrics.Side
}

func runTTFT(ctx context.Context, c Check, cfg settings.Gates) (out runner.Outcome) {
	if c.Kind == report.Long {
		cfg.ExtraBody = withoutThinking(cfg.ExtraBody)
	}
	run := ttftRun{cfg: cfg, judge: regress.NewTTFT(cfg, c.Kind, c.Warm)}
	out.Subject.Server = secret.SafeURL(cfg.URL)
	run.work, out.Err = workload.NewSequence(cfg, workload.Shape{Check: c.Kind, Warm: c.Warm, Lengths: run.judge.Lengths, Repeats: run.judge.Repeats})
	if out.Err != nil {
		return out
	}
	run.sides, out.Err = openSides(ctx, cfg, run.judge.Paired)
	defer closeAll(run.sides)
	if out.Err != nil {
		return out
	}
	out.Subject, out.Remarks = describe(cfg, run.work, run.sides...)
	if !run.judge.Paired {
		out.Golden, out.Err = runner.OpenGolden(cfg.Common, goldenName(c, cfg), out.Subject)
		out.Err = cmp.Or(out.Err, out.Golden.Require(run.judge.SeriesNames()))
		if out.Err != nil {
			return out
		}
		out.Golden.ReadOnly = isShard(cfg)
		run.judge.Baseline = out.Golden.Baseline
	}

	defer host.Settle(nil, 1)()
	out.Err = run.work.WarmUp(run.probes(ctx), run.judge.Baseline.Prompts())
	if out.Err != nil {
		return out
	}
	var rounds []metrics.Sequence
	rounds, out.Decision, out.Err = runner.TTFTLoop(run.judge, run.measure).Run(ctx)
	out.Summary = metrics.SummarizeSequences(rounds, run.work.Lengths, cfg.LifecycleWarn)
	if out.Summary.Requests.OK > 0 {
		out.Summary.Add(run.work.LearnSizes(metrics.FewestPromptTokens(rounds, run.work.Lengths)))
	}
	out.Rounds = metrics.SequenceRows(rounds, run.work.Lengths)
	out.Entry = runner.Entry{Prompts: run.work.Sizes, Series: run.judge.Series(rounds), Improved: run.judge.Improved}
	out.Files = []runner.File{runner.RequestsOf(metrics.SequenceLines(rounds, run.judge.Paired))}
	return out
}

// withoutThinking asks a reasoning model to answer at once, unless the user says otherwise.
func withoutThinking(extraBody map[string]json.RawMessage) map[string]json.RawMessage {
	members := map[string]json.RawMessage{"chat_template_kwargs": json.RawMessage(`{"enable_thinking":false}`)}
	maps.Copy(members, extraBody)
	return members
}

func goldenName(c Check, cfg settings.Gates) string {
	if c.Kind == report.Long {
		return c.String() + "-" + cmp.Or(cfg.Long.Profile, "dense")
	}
	return c.String()
}

// openSides returns those that it opened, also with an error.
func openSides(ctx context.Context, cfg settings.Gates, paired bool) (sides []*target.Conn, err error) {
	urls := []string{cfg.URL}
	if paired {
		if cfg.URL == "" || cfg.Against == "" {
			return nil, errors.New("a paired run needs both url, the server to judge, and against, the reference")
		}
		urls = append(urls, cfg.Against)
	}
	options := target.Options{Settings: cfg, Pathway: "chat"}
	for _, url := range urls {
		conn, err := target.New(url, options).Open(ctx)
		if err != nil {
			return sides, err
		}
		sides = append(sides, conn)
		options.Client.Model = conn.Model
	}
	return sides, nil
}

func closeAll(conns []*target.Conn) {
	for _, conn := range conns {
		conn.Close()
	}
}

func (run ttftRun) probes(ctx context.Context) (probes []workload.Probe) {
	for _, conn := range run.sides {
		probes = append(probes, probeOf(ctx, conn, run.work.LengthSetting()))
	}
	return probes
}

// A router sends each request to the server that its id says.
type router func(id int) clients.Client

func (r router) Prepare(req clients.Request) clients.Call { return r(req.ID).Prepare(req) }

// measure sends one round. It stops at the first request that invalidates the run.
func (run ttftRun) measure(ctx context.Context, n int) (metrics.Sequence, error) {
	steps, firstID := run.work.Steps(n), run.work.FirstID(n)
	records, err := runner.Round{
		Common: run.cfg.Common, Workload: run.work, Number: n,
		Client: router(func(id int) clients.Client { return run.sides[steps[id-firstID].Side] }),
		Check:  func(rec *clients.Record) error { return run.validate(steps[rec.ID-firstID], rec) },
	}.Measure(ctx)
	round := make(metrics.Sequence, len(records))
	for i, rec := range records {
		round[i] = metrics.Timed{Step: steps[i], Record: rec}
	}
	if err != nil {
		return round, err
	}
	return round, run.enoughSamples(round, n)
}

// validate returns why a request ends the run, if it does. An answer without output
// does not: it is only no sample.
func (run ttftRun) validate(step metrics.Step, rec *clients.Record) error {
	conn := run.sides[step.Side]
	var err error
	switch {
	case !rec.OK() && step.Priming:
		err = fmt.Errorf("a priming request failed: %s%s", rec.Error, target.Hint(rec, run.work.LengthSetting()))
	case !rec.OK() && rec.Cause != clients.CauseNoOutput:
		err = fmt.Errorf("a request failed: %s%s", rec.Error, target.Hint(rec, run.work.LengthSetting()))
	default:
		err = run.work.CheckRead(step.Length, rec.Usage.Prompt, conn.Model == run.sides[metrics.Candidate].Model)
	}
	if err != nil {
		return fmt.Errorf("at %d tokens, on %s: %w", step.Length, conn.Label, err)
	}
	return nil
}

// enoughSamples fails a round unless three quarters of the requests of each length and
// side gave a sample.
func (run ttftRun) enoughSamples(round metrics.Sequence, n int) error {
	for _, length := range run.work.Lengths {
		for side, conn := range run.sides {
			if got := len(round.TTFTs(length, metrics.Side(side))); 4*got < 3*run.work.Repeats {
				return fmt.Errorf("at %d tokens, on %s: only %d of %d requests in round %d gave a token, and a round needs three quarters: the rest had no generated output",
					length, conn.Label, got, run.work.Repeats, n)
			}
		}
	}
	return nil
}
