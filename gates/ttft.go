package gates

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/host"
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
	case c.Kind == report.Paired && !hasReference(cfg):
		task.Skip = needsReference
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
	sides *sides

	templates map[metrics.Side]int // as in metrics.Timed, once measured
}

func runTTFT(ctx context.Context, c Check, cfg settings.Gates) runner.Outcome {
	if c.Kind == report.Long {
		cfg.ExtraBody = withoutThinking(cfg.ExtraBody)
	}
	judge := regress.NewTTFT(cfg, c.Kind, c.Warm)
	work, err := workload.NewSequence(cfg, workload.Shape{Check: c.Kind, Warm: c.Warm, Lengths: judge.Lengths, Repeats: judge.Repeats})
	if err != nil {
		return runner.Outcome{Err: err}
	}
	names := target.SettingNames{Prompt: work.LengthSetting(), Answer: "ttft.max_tokens"}
	sides, err := newSides(target.Options{Settings: cfg, Pathway: cfg.TTFT.Pathway, Names: names}, judge.Paired)
	if err != nil {
		return runner.Outcome{Err: err}
	}
	if sides.relaunched() {
		judge = judge.ForLaunches(cfg)
	}
	run := ttftRun{cfg: cfg, judge: judge, work: work, sides: sides, templates: map[metrics.Side]int{}}
	return sides.finish(run.gate(ctx, goldenName(c, cfg)), work)
}

func (run ttftRun) gate(ctx context.Context, goldenName string) (out runner.Outcome) {
	cfg, judge := run.cfg, run.judge
	first, err := run.sides.open(ctx, run.sides.groups(1)[0])
	if err != nil {
		return runner.Outcome{Err: err}
	}
	if !judge.Paired {
		out.Golden, out.Err = runner.OpenGolden(cfg.Common, goldenName, run.sides.subject(run.work))
		if out.Err != nil {
			return out
		}
		out.Golden.ReadOnly = isShard(cfg)
		judge.Baseline = out.Golden.Baseline
	}

	defer host.Settle(nil, 1, cfg.URL, cfg.Against)()
	out.Err = run.sides.watch(ctx, first, func(ctx context.Context) (err error) {
		out.Remarks, err = run.work.WarmUp(run.servers(ctx, first), judge.Baseline.Prompts())
		return err
	})
	judge.Lengths = run.work.Lengths
	judge.CountHint = run.sides.conn(metrics.Candidate).CountHint()
	if out.Err == nil && out.Golden != nil {
		out.Err = out.Golden.Require(judge.SeriesNames())
	}
	if out.Err != nil {
		return out
	}

	var rounds []metrics.Sequence
	rounds, out.Decision, out.Err = runner.TTFTLoop(judge, run.measure).Run(ctx)
	out.Decision = judge.NameStage(out.Decision, rounds)
	out.Stages = judge.Stages(rounds)
	out.Summary = metrics.SummarizeSequences(rounds, run.work.Lengths, cfg.LifecycleWarn)
	if out.Summary.Requests.OK > 0 {
		out.Summary.Add(run.work.LearnSizes(metrics.FewestPromptTokens(rounds, run.work.Lengths)))
	}
	out.Rounds = metrics.SequenceRows(rounds, run.work.Lengths)
	out.Entry = judge.Entry(rounds, run.work.Sizes)
	out.Files = []runner.File{runner.RequestsOf(metrics.SequenceLines(rounds, judge.Paired))}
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
