package gates

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/tell"
	"github.com/tarebench/tare/internal/verdict"
)

// apply puts the rounds so far to the gate's rule. There is a Finding for each length.
// allowed is as in regress.Series.
func (run *latencyRun) apply(file *baseline.File, last bool, allowed int) (regress.Outcome, []regress.Finding) {
	if run.Kind == report.Paired {
		var series [][][]regress.Pair
		for _, length := range run.lengths {
			series = append(series, run.pairs(length))
		}
		return regress.Paired(series, run.limits, last)
	}
	var series []regress.Series
	for _, length := range run.lengths {
		series = append(series, regress.Series{Stored: storedRounds(file.History(metricName(length))), Rounds: run.samples(length, 0), Allowed: allowed})
	}
	return regress.Golden(series, run.limits, last)
}

func storedRounds(history [][][]float64) [][]regress.Round {
	runs := make([][]regress.Round, len(history))
	for i, rounds := range history {
		for _, values := range rounds {
			var round regress.Round
			for _, ms := range values {
				round = append(round, sample.FromMillis(ms))
			}
			runs[i] = append(runs[i], round)
		}
	}
	return runs
}

// improved returns the rounds of a lasting improvement in a series, if it has one.
func (run *latencyRun) improved(series string, history [][][]float64) (rounds [][]float64) {
	if !slices.Contains(run.seriesNames(), series) {
		return nil
	}
	for _, round := range (regress.Series{Stored: storedRounds(history)}).Improved(run.limits) {
		rounds = append(rounds, sample.OfDurations(round))
	}
	return rounds
}

// judge gives the verdict of a run whose rounds are all sound. It reads no clock and
// does no I/O.
func (run *latencyRun) judge(r *report.Report, golden *tell.Golden) {
	paired, cache := run.Kind == report.Paired, run.cacheVerdict()
	switch {
	case paired || golden.File != nil:
		allowed := 0
		if early, _ := run.apply(golden.File, false, 0); early == regress.Pass {
			allowed = run.mostRounds
		}
		outcome, findings := run.apply(golden.File, true, allowed)
		for i, f := range findings {
			g := report.Gate{Metric: metricName(run.lengths[i]), Stat: "p50", Unit: "ms", Stage: fmt.Sprintf("at %d tokens", run.lengths[i])}
			if paired {
				g.Unit = "ratio"
			}
			if f.Fastest != nil {
				fastest := g
				fastest.Stat = "min"
				verdict.Add(r, fastest, *f.Fastest)
			}
			verdict.Add(r, g, f.Median)
			g.Stat = "p90"
			verdict.Add(r, g, f.P90)
		}
		verdict.Conclude(r, outcome, paired)
	case cache == report.Pass || run.cfg.RequireBaseline && !run.cfg.Update && !run.cfg.Reset:
		verdict.Unheld(r, golden, run.cfg.Common)
	}

	var reasons []string
	for _, g := range run.cacheGates() {
		r.Gates = append(r.Gates, g)
		switch {
		case g.Result != report.Pass:
			reasons = append(reasons, g.Stage+": "+g.Detail)
		case g.Detail != "":
			r.Warnings = append(r.Warnings, g.Stage+": "+g.Detail)
		case strings.Contains(g.Metric, "priming"):
			r.Notes = append(r.Notes, "the server states no cached token count, so the evidence of a cache is speed alone; to get the count, "+reportFlags)
		}
	}
	if cache == report.Pass {
		return
	}
	r.Reasons = append(reasons, r.Reasons...)
	if r.Verdict != report.Fail {
		r.Verdict = cache
	}
	r.Next = []string{tell.Rerun("check the server's prefix cache and its flags, and then")}
}
