package serving

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/rule"
	"github.com/tarebench/tare/internal/sample"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/tell"
	"github.com/tarebench/tare/internal/verdict"
)

// Check returns the name of the golden files of cfg's pathway.
func Check(cfg settings.Gates) string { return "serving-" + cfg.Serving.Pathway }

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
	trends []rule.Trend
}

func compare(cfg settings.Gates, file *baseline.File, rounds []report.Round) (c comparison) {
	for _, t := range trends {
		name := t.Label()
		if len(file.Runs[0].Series[name]) == 0 {
			continue
		}
		rt := rule.Trend{LimitPct: cfg.Serving.LatencyLimitPct, Floor: sample.Millis(cfg.TTFT.NoiseFloor)}
		switch {
		case t.Metric == ITL:
			rt.Floor /= 4 // gaps are short, and a round has many
		case t.Unit != "ms":
			rt = rule.Trend{LimitPct: cfg.Serving.ThroughputLimitPct, HigherIsBetter: true}
		}
		for _, run := range file.Runs {
			var values []float64
			for _, round := range run.Series[name] {
				values = append(values, round[0])
			}
			if values != nil {
				rt.Stored = append(rt.Stored, values)
			}
		}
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
	outcome, _ := rule.Rounds(compare(cfg, file, rounds).trends, false)
	return outcome == rule.More
}

// Objectives adds the gates that need no baseline to r, and reports whether they pass.
func Objectives(r *report.Report, cfg settings.Gates) (met bool) {
	met = true
	add := func(g report.Gate, setting string) {
		g.Result, g.Blames = report.Pass, "server"
		if g.Value == nil || *g.Value > *g.Limit {
			g.Result, met = report.Fail, false
			got := "has no samples"
			if g.Value != nil {
				got = "is " + decimal(*g.Value)
			}
			r.Reasons = append(r.Reasons, strings.TrimSuffix(fmt.Sprintf("%s %s, want at most %s (%s); %s", g.Label(), got, decimal(*g.Limit), setting, g.Detail), "; "))
		}
		r.Gates = append(r.Gates, g)
	}
	q := r.Requests
	failures := report.Gate{Metric: "failed_fraction", Unit: "fraction", Stage: "failures",
		Value: report.Figure(float64(q.Scheduled-q.OK) / float64(q.Scheduled)), Limit: &cfg.Serving.MaxFailedFraction}
	if len(q.Failures) > 0 {
		failures.Detail = fmt.Sprintf("%d of %d requests failed, most often with %s", q.Failed, q.Scheduled, q.Failures[0].Example)
	}
	add(failures, "serving.max_failed_fraction")
	if q.OK == 0 && met {
		met, r.Reasons = false, append(r.Reasons, "no request completed; "+failures.Detail)
	}
	slo := cfg.Serving.SLO
	for _, o := range []struct {
		metric string
		limit  time.Duration
	}{{TTFT, slo.TTFT}, {ITL, slo.ITL}, {E2E, slo.E2E}} {
		if o.limit > 0 {
			add(report.Gate{Metric: o.metric, Stat: "p99", Unit: "ms", Stage: "objective",
				Value: r.Metrics[o.metric].P99, Limit: new(sample.Millis(o.limit))}, "serving.slo."+o.metric)
		}
	}
	return met
}

// decimal prints v to six places at most, with no exponent.
func decimal(v float64) string { return strconv.FormatFloat(math.Round(v*1e6)/1e6, 'f', -1, 64) }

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
	outcome, figures := rule.Rounds(c.trends, true)
	if merged {
		outcome, figures = rule.Single(c.trends)
	}
	for i, f := range figures {
		verdict.Add(r, c.gates[i], f)
	}
	verdict.Conclude(r, outcome, false)
}

// Store writes the rounds of a judged run to its golden file, if that was asked
// for and the run may be kept.
func Store(r *report.Report, cfg settings.Gates, golden *tell.Golden, prompts map[string]baseline.Prompt) {
	if golden.Keeps(r, cfg.Common) {
		golden.Store(r, prompts, series(r.Rounds))
	}
}
