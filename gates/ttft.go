package gates

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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

	templates map[metrics.Side]int // as in metrics.Timed, once measured
}

func runTTFT(ctx context.Context, c Check, cfg settings.Gates) (out runner.Outcome) {
	if c.Kind == report.Long {
		cfg.ExtraBody = withoutThinking(cfg.ExtraBody)
	}
	run := ttftRun{cfg: cfg, judge: regress.NewTTFT(cfg, c.Kind, c.Warm), templates: map[metrics.Side]int{}}
	out.Subject.Server = cfg.Secrets().SafeURL(cfg.URL)
	run.work, out.Err = workload.NewSequence(cfg, workload.Shape{Check: c.Kind, Warm: c.Warm, Lengths: run.judge.Lengths, Repeats: run.judge.Repeats})
	if out.Err != nil {
		return out
	}
	run.sides, out.Err = run.openSides(ctx)
	defer closeAll(run.sides)
	if out.Err != nil {
		return out
	}
	out.Subject, out.Remarks = describe(cfg, run.work, run.sides...)
	if !run.judge.Paired {
		out.Golden, out.Err = runner.OpenGolden(cfg.Common, goldenName(c, cfg), out.Subject)
		if out.Err != nil {
			return out
		}
		out.Golden.ReadOnly = isShard(cfg)
		run.judge.Baseline = out.Golden.Baseline
	}

	defer host.Settle(nil, 1, cfg.URL, cfg.Against)()
	leftOut, err := run.work.WarmUp(run.servers(ctx), run.judge.Baseline.Prompts())
	out.Remarks.Add(leftOut)
	run.judge.Lengths = run.work.Lengths
	run.judge.CountHint = run.sides[metrics.Candidate].CountHint()
	out.Err = err
	if err == nil && out.Golden != nil {
		out.Err = out.Golden.Require(run.judge.SeriesNames())
	}
	if out.Err != nil {
		return out
	}
	var rounds []metrics.Sequence
	rounds, out.Decision, out.Err = runner.TTFTLoop(run.judge, run.measure).Run(ctx)
	out.Summary = metrics.SummarizeSequences(rounds, run.work.Lengths, cfg.LifecycleWarn)
	if out.Summary.Requests.OK > 0 {
		out.Summary.Add(run.work.LearnSizes(metrics.FewestPromptTokens(rounds, run.work.Lengths)))
	}
	for _, conn := range run.sides {
		out.Summary.Add(conn.Backoff.Remarks())
	}
	out.Rounds = metrics.SequenceRows(rounds, run.work.Lengths)
	out.Entry = regress.Entry{Prompts: run.work.Sizes, Series: run.judge.Series(rounds), Improved: run.judge.Improved}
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
func (run ttftRun) openSides(ctx context.Context) (sides []*target.Conn, err error) {
	cfg := run.cfg
	urls := []string{cfg.URL}
	if run.judge.Paired {
		if cfg.URL == "" || cfg.Against == "" {
			return nil, errors.New("a paired run needs both url, the server to judge, and against, the reference")
		}
		urls = append(urls, cfg.Against)
	}
	options := target.Options{Settings: cfg, Pathway: "chat", Names: target.SettingNames{Prompt: run.work.LengthSetting(), Answer: "ttft.max_tokens"}}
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
