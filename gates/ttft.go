package gates

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

func init() {
	register(report.TTFT, gate{"time to first token, against the golden baseline", coldAndWarm, ttftJob})
	register(report.Long, gate{"time to first token of one very long prompt; needs long.profile", coldAndWarm, ttftJob})
	register(report.Paired, gate{"time to first token, against a second server; needs against_revision, against or server.against_command", coldAndWarm, ttftJob})
}

// ttftJob is the job of a gate that sends one request at a time.
func ttftJob(c Check, cfg settings.Gates) runner.Job {
	traits := c.Kind.Traits()
	job := runner.Job{Sharded: isShard(cfg), Measure: func(ctx context.Context, run *runner.Run) error { return measureTTFT(ctx, run, c, traits, cfg) }}
	switch {
	case traits.Long && cfg.Long.Profile == "":
		job.Skip = "set long.profile to dense or moe to gate long prompts (TARE_LONG_PROFILE=dense)"
	case traits.Paired && !hasReference(cfg):
		job.Skip = needsReference
	case job.Sharded:
		job.Skip = "shard.count is above 1: this gate sends one request at a time, from one machine"
	}
	return job
}

// A ttftRun is such a gate under way.
type ttftRun struct {
	cfg   settings.Gates
	judge regress.TTFT
	work  *workload.Sequence
	sides *sides

	templates map[metrics.Side]int // as in metrics.Timed, once measured
}

func measureTTFT(ctx context.Context, run *runner.Run, c Check, traits report.Traits, cfg settings.Gates) error {
	goldenName := c.String()
	if traits.Long {
		goldenName += "-" + cmp.Or(cfg.Long.Profile, "dense")
		cfg.ExtraBody = withoutThinking(cfg.ExtraBody)
	}
	judge := runner.TTFTJudge(cfg, traits, c.Warm)
	work, err := workload.NewSequence(cfg, workload.Shape{Check: traits, Warm: c.Warm, Lengths: judge.Lengths, Repeats: judge.Repeats})
	if err != nil {
		return err
	}
	names := target.SettingNames{Prompt: work.LengthSetting(), Answer: "ttft.max_tokens"}
	sides, err := newSides(target.Options{Settings: cfg, Pathway: cfg.TTFT.Pathway, Names: names}, judge.Paired)
	if err != nil {
		return err
	}
	defer sides.finish(run, work.Key())
	if sides.relaunched() {
		judge.Launches, err = run.BoundTurns(runner.Turns(cfg, true))
	}
	if err == nil {
		err = sides.attach(ctx, run)
	}
	if err != nil {
		return err
	}
	return ttftRun{cfg: cfg, judge: judge, work: work, sides: sides, templates: map[metrics.Side]int{}}.gate(ctx, run, goldenName)
}

func (t ttftRun) gate(ctx context.Context, run *runner.Run, goldenName string) error {
	cfg, judge := t.cfg, t.judge
	first, err := t.sides.open(ctx, t.sides.groups(1)[0])
	if err != nil {
		return err
	}
	if !judge.Paired {
		aliases := t.sides.describe(&run.Report, t.work.Key())
		judge.Baseline, err = run.OpenGolden(goldenName, aliases)
		if err != nil {
			return err
		}
		run.Golden.ReadOnly = isShard(cfg)
	}
	defer t.sides.settle(1)()

	err = t.sides.watch(ctx, first, func(ctx context.Context) error {
		remarks, err := t.work.WarmUp(t.servers(ctx, first), judge.Baseline.Prompts())
		run.Remarks.Add(remarks)
		return err
	})
	judge.Lengths = t.work.Lengths
	judge.CountHint = t.sides.conn(metrics.Candidate).CountHint()
	if err == nil && run.Golden != nil {
		err = run.Golden.Require(judge.SeriesNames())
	}
	if err != nil {
		return err
	}

	var rounds []metrics.Sequence // as they were measured
	isReadAsEarlier := false
	gated, decision, err := runner.TTFTLoop(judge, func(ctx context.Context, n int) (metrics.Sequence, error) {
		round, err := t.measure(ctx, n)
		rounds = append(rounds, round)
		if judge.Baseline.IsOfEarlierReading() {
			earlier, differs := round.AsReadEarlier()
			round, isReadAsEarlier = earlier, isReadAsEarlier || differs
		}
		return round, err
	}).Run(ctx)
	run.Decision = judge.NameStage(decision, gated)
	if isReadAsEarlier {
		run.Decision.Add(regress.EarlierReadingRemarks())
	}
	run.Report.Stages = judge.Stages(gated)
	run.Summary = metrics.SummarizeSequences(rounds, t.work.Lengths, cfg.LifecycleWarn)
	if run.Summary.Requests.OK > 0 {
		run.Summary.Add(t.work.LearnSizes(metrics.FewestPromptTokens(rounds, t.work.Lengths)))
	}
	if length, shown := regress.LengthAtFault(run.Decision, run.Summary); shown {
		run.Summary.SetTimelineAt(length, rounds)
	}
	run.Report.Rounds = metrics.SequenceRows(rounds, t.work.Lengths)
	run.Entry = judge.Entry(gated, t.work.Sizes)
	run.Files = append(run.Files, runner.RequestsOf(metrics.SequenceLines(rounds, judge.Paired)))
	if err == nil {
		t.profile(ctx, run, len(rounds))
	}
	return err
}

// withoutThinking asks a reasoning model to answer at once, unless the user says otherwise.
func withoutThinking(extraBody map[string]json.RawMessage) map[string]json.RawMessage {
	members := map[string]json.RawMessage{"chat_template_kwargs": json.RawMessage(`{"enable_thinking":false}`)}
	maps.Copy(members, extraBody)
	return members
}
