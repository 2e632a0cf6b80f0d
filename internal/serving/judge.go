package serving

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/tell"
	"github.com/tarebench/tare/internal/verdict"
)

// Throughput is the stage of the gates on throughput.
const Throughput = "throughput"

// A trend is a figure of a round that is held to the baseline's rounds.
type trend struct {
	report.Gate
	of func(*report.Report) *float64
}

func percentileTrend(metric, stat string) trend {
	return trend{report.Gate{Metric: metric, Stat: stat, Unit: "ms", Stage: "under load"},
		func(r *report.Report) *float64 { return r.Metrics[metric].Stat(stat) }}
}

var trends = []trend{
	percentileTrend(TTFT, "p50"), percentileTrend(TTFT, "p90"), percentileTrend(ITL, "p50"), percentileTrend(ITL, "p90"),
	{report.Gate{Metric: "output_tokens_per_s", Unit: "tokens/s", Stage: Throughput},
		func(r *report.Report) *float64 { return r.Totals.OutputTokensPerS }},
	{report.Gate{Metric: "requests_per_s", Unit: "requests/s", Stage: Throughput},
		func(r *report.Report) *float64 {
			if r.Totals.OutputTokensPerS != nil {
				return nil // only for audio, which has no tokens
			}
			return r.Totals.RequestsPerS
		}},
}

// smallestMS stands for a gap of 0, between chunks that shared a read.
const smallestMS = 0.001

// Round returns the row of round n, whose figures alone are in one.
func Round(n int, one *report.Report) report.Round {
	round := report.Round{Label: fmt.Sprintf("round %d", n), Figures: map[string]float64{}}
	for _, t := range trends {
		if v := t.of(one); v != nil {
			round.Figures[t.Label()] = max(*v, smallestMS)
		}
	}
	return round
}

// series returns rounds as a golden file keeps them.
func series(rounds []report.Round) map[string][][]float64 {
	all := map[string][][]float64{}
	for _, round := range rounds {
		for name, v := range round.Figures {
			all[name] = append(all[name], []float64{v})
		}
	}
	return all
}

// A comparison holds rounds to a baseline, in every figure that the baseline has.
type comparison struct {
	gates  []report.Gate
	trends []regress.Trend
}

// held returns t with its limits and its stored rounds.
func (t trend) held(cfg settings.Gates, history [][][]float64) regress.Trend {
	rt := regress.Trend{LimitPct: cfg.Serving.LatencyLimitPct, Floor: sample.Millis(cfg.TTFT.NoiseFloor)}
	switch {
	case t.Metric == ITL:
		rt.Floor /= 4 // gaps are short, and a round has many
	case t.Unit != "ms":
		rt = regress.Trend{LimitPct: cfg.Serving.ThroughputLimitPct, HigherIsBetter: true}
	}
	for _, rounds := range history {
		var values []float64
		for _, round := range rounds {
			values = append(values, round[0])
		}
		if values != nil {
			rt.Stored = append(rt.Stored, values)
		}
	}
	return rt
}

// OpenGolden is tell.OpenGolden for cfg's pathway. A file that lacks a figure that
// every run has is an error.
func OpenGolden(r *report.Report, cfg settings.Gates) (*tell.Golden, error) {
	golden, err := tell.OpenGolden(r, cfg.Common, "serving-"+cfg.Serving.Pathway)
	if err != nil {
		return nil, err
	}
	err = golden.Require("output_tokens_per_s")
	if err != nil && golden.Require("requests_per_s") == nil {
		err = nil
	}
	return golden, cmp.Or(golden.Require(TTFT+" p50", TTFT+" p90"), err)
}

func compare(cfg settings.Gates, file *baseline.File, rounds []report.Round) (c comparison) {
	for _, t := range trends {
		name := t.Label()
		if len(file.Runs[0].Series[name]) == 0 {
			continue
		}
		rt := t.held(cfg, file.History(name))
		for _, round := range rounds {
			v, ok := round.Figures[name]
			if !ok {
				v = math.NaN()
			}
			rt.Rounds = append(rt.Rounds, v)
		}
		c.gates, c.trends = append(c.gates, t.Gate), append(c.trends, rt)
	}
	return c
}

// WantsMore reports whether the rounds so far leave a suspicion.
func WantsMore(cfg settings.Gates, file *baseline.File, rounds []report.Round) bool {
	outcome, _ := regress.Rounds(compare(cfg, file, rounds).trends, false)
	return outcome == regress.More
}

// Replay holds rounds to a baseline made of other rounds, as a gate would.
func Replay(cfg settings.Gates, stored, rounds []report.Round, last bool) regress.Outcome {
	file := &baseline.File{Runs: []baseline.Run{{Series: series(stored)}}}
	outcome, _ := regress.Rounds(compare(cfg, file, rounds).trends, last)
	return outcome
}

// Judge gives the verdict of r, whose figures and Rounds are filled in. A merged
// run of shards is one round that cannot be repeated, and has a rule of its own.
func Judge(r *report.Report, cfg settings.Gates, golden *tell.Golden, merged bool) {
	if !Objectives(r, cfg) {
		r.Verdict = report.Fail
		r.Next = append(r.Next, tell.Rerun("see each request in requests.jsonl; lower the load or mend the server, and then"))
		return
	}
	if golden.File == nil {
		verdict.Unheld(r, golden, cfg.Common)
		if r.Verdict == report.Info && cfg.Serving.SLO != (settings.SLO{}) {
			r.Verdict, r.Notes, r.Reasons = report.Pass, append(r.Notes, r.Reasons...), nil
		}
		return
	}
	c := compare(cfg, golden.File, r.Rounds)
	outcome, figures := c.conclude(cfg, merged)
	for i, f := range figures {
		verdict.Add(r, c.gates[i], f)
	}
	verdict.Conclude(r, outcome, false)
}

func (c comparison) conclude(cfg settings.Gates, merged bool) (regress.Outcome, []regress.Figure) {
	if merged {
		return regress.Single(c.trends)
	}
	if early, _ := regress.Rounds(c.trends, false); early == regress.Pass {
		for i := range c.trends {
			c.trends[i].Allowed = cfg.Serving.MaxRounds
		}
	}
	return regress.Rounds(c.trends, true)
}

// Store writes the rounds of a judged run to its golden file, if that was asked
// for and the run may be kept.
func Store(r *report.Report, cfg settings.Gates, golden *tell.Golden, prompts map[string]baseline.Prompt) {
	if !golden.Keeps(r, cfg.Common) {
		return
	}
	golden.Store(r, prompts, series(r.Rounds))
	golden.KeepImprovements(r, func(name string, history [][][]float64) (rounds [][]float64) {
		if i := slices.IndexFunc(trends, func(t trend) bool { return t.Label() == name }); i >= 0 {
			for _, v := range trends[i].held(cfg, history).Improved() {
				rounds = append(rounds, []float64{v})
			}
		}
		return rounds
	})
}
