package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/chart"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

// looks says how the forms show each verdict.
var looks = map[Verdict]struct {
	rank int    // lowest for the one that most needs a look
	tone string // a class of the style sheet
	sign string // in Markdown
}{
	Fail: {1, "bad", "❌"}, ServerAtCapacity: {2, "doubt", "⚠️"}, Inconclusive: {3, "doubt", "⚠️"}, Info: {4, "plain", "ℹ️"}, Pass: {5, "good", "✅"},
}

// abortNote tells a FAIL that says nothing of the server's speed from a slowdown. It is empty for a whole run.
func (r *Report) abortNote() string {
	switch {
	case r.AbortCause == AbortInterrupted:
		return "interrupted"
	case r.AbortCause == AbortBuild:
		return "does not build"
	case r.Aborted:
		return "could not be made"
	}
	return ""
}

// qualifier follows the verdict of r wherever that is shown, as in "FAIL (interrupted)".
func (r *Report) qualifier() string {
	if words := r.abortNote(); words != "" {
		return " (" + words + ")"
	}
	return ""
}

func (r *Report) verdictText() string { return string(r.Verdict) + r.qualifier() }

// worstGate returns the one with the largest change for the worse, among those that gave r its verdict.
func (r *Report) worstGate() (worst Gate) {
	for _, g := range r.decider().Gates {
		if g.Result == r.Verdict && !r.isPreflight() && g.worsePct() > worst.worsePct() {
			worst = g
		}
	}
	return worst
}

// outcome stands for r in a list of runs: its worst gate that did not pass, its first reason, or else its main figures.
func (r *Report) outcome() string {
	worst := r.worstGate()
	switch {
	case r.Verdict == Pass, r.Verdict == Info, len(r.Reasons) == 0:
		return r.qualifiedHeadline()
	case worst.DriftPct == nil || r.Aborted:
		return withoutMiddle(r.Reasons[0], 50)
	}
	worst = worst.inOwnUnit()
	line := fmt.Sprintf("%s is %s, %s", worst.Label(), inUnit(worst.Value, worst.Unit), worst.change(worst.DriftPct))
	if r.Stage != "" && r.Verdict == Fail && !r.isSearch() { // whose stage is the one that limits the load
		return "slower in " + r.Stage + "; at worst, " + line
	}
	return line
}

const weakPass = "weak: it could not have caught +30%"

// qualifiedHeadline opens the headline with what a bare PASS would hide.
func (r *Report) qualifiedHeadline() string {
	line := r.headline()
	if improvement := r.improvement(); improvement != "" {
		line = "faster: " + improvement + "; " + line
	}
	if r.Weak {
		line = weakPass + "; " + line
	}
	return line
}

// improvement names the figure that has clearly improved most, if any has.
func (r *Report) improvement() string {
	improved := r.decider().gatesWhere(func(g Gate) bool { return g.Improved })
	if len(improved) == 0 {
		return ""
	}
	best := slices.MinFunc(improved, func(a, b Gate) int { return cmp.Compare(a.worsePct(), b.worsePct()) }).inOwnUnit()
	line := fmt.Sprintf("%s improved to %s, %s", best.Label(), inUnit(best.Value, best.Unit), table.Percent(best.DriftPct))
	if len(improved) > 1 {
		line += fmt.Sprintf(", and %d more", len(improved)-1)
	}
	return line
}

// worsePct is the drift, turned so that more is worse.
func (g Gate) worsePct() float64 {
	switch {
	case g.DriftPct == nil:
		return 0
	case Define(g.Metric).HigherIsBetter:
		return -*g.DriftPct
	}
	return *g.DriftPct
}

// withoutMiddle shortens a reason, whose end is often its cause.
func withoutMiddle(reason string, kept int) string {
	runes := []rune(reason)
	if len(runes) <= 2*kept {
		return reason
	}
	return string(runes[:kept]) + "…" + string(runes[len(runes)-kept:])
}

// headline gives the few figures that stand for r.
func (r *Report) headline() string {
	if result := r.loadFound(); result.Value != nil {
		return r.capacity()
	}
	const most = 3
	var parts []string
	for _, m := range firstOf(r.keyLatencies(), most) {
		parts = append(parts, m.inWords(r.mainStat()))
	}
	if len(parts) == 0 {
		return "nothing measured"
	}
	line := r.mainStat() + " " + strings.Join(parts, ", ")
	switch t := r.Totals; {
	case r.isPreflight() && len(r.Rounds) > 1:
		line += fmt.Sprintf("; after %d attempts", len(r.Rounds))
	case !r.Check.Traits().UnderLoad:
	case t.OutputTokensPerS != nil:
		line += "; " + table.Rounded(t.OutputTokensPerS) + " tokens/s"
	case t.RequestsPerS != nil:
		line += "; " + table.Rounded(t.RequestsPerS) + " requests/s"
	}
	return line
}

// capacity gives the result of a search of either kind, with what it serves, takes and costs.
func (r *Report) capacity() string {
	result, t := r.loadFound(), r.Totals
	if result.Value == nil {
		return ""
	}
	line := stats.Short(*result.Value) + " " + result.loadUnit()
	switch {
	case t.MaxLoadLow != nil && t.MaxLoadHigh != nil:
		line += fmt.Sprintf(" (%s to %s)", stats.Short(*t.MaxLoadLow), stats.Short(*t.MaxLoadHigh))
	case t.MaxLoadLow != nil:
		line = "at least " + line
	}
	if t.MaxRequestsPerS != nil {
		line += ", serving " + table.Rounded(t.MaxRequestsPerS) + " requests/s"
		if t.OutputTokensPerS != nil {
			line += " and " + table.Rounded(t.OutputTokensPerS) + " tokens/s"
		}
	}
	if t.Replicas != nil {
		line += fmt.Sprintf("; %s for %s %s", stats.Count(int(*t.Replicas), "replica"), r.Settings["search.demand"], result.loadUnit())
	}
	return line + r.cost()
}

// cost ends a line with what tokens cost, if that is known.
func (r *Report) cost() string {
	if cost := r.Totals.CostPerMillionOutputTokens; cost != nil {
		return "; a million output tokens cost " + stats.Short(*cost)
	}
	return ""
}

// loadUnits says in words what each result of a search counts.
var loadUnits = map[string]string{
	TotalCapacity: "streams", TotalMaxRatePerS: "requests/s", TotalMaxConcurrency: "users", TotalMaxTraceSpeed: "times the recorded speed",
}

// sessionsUnit is that of TotalMaxRatePerS where a session has several requests.
const sessionsUnit = "max-sessions/s"

func (g Gate) loadUnit() string {
	if g.Unit == sessionsUnit {
		return "sessions/s"
	}
	return loadUnits[g.Metric]
}

// loadFound returns the gate on the result of a search of either kind, or the zero Gate.
func (r *Report) loadFound() Gate {
	for _, g := range r.Gates {
		if loadUnits[g.Metric] != "" {
			return g
		}
	}
	return Gate{}
}

// mainStat returns the statistic that stands for a metric of r at a glance.
func (r *Report) mainStat() string {
	if r.isPreflight() {
		return "p99"
	}
	return "p50"
}

// headlineMetrics returns the metrics that the check is about, if they have samples.
func (r *Report) headlineMetrics() []namedMetric {
	source := FromClient
	if r.isPreflight() {
		source = FromHarness
	}
	return slices.DeleteFunc(r.metrics(), func(m namedMetric) bool {
		return !m.Headline || m.Source != source || m.N == 0 || m.key.Group.By == figure.ByHeader // whose values change from run to run
	})
}

// mainLatencies returns as many of the headline latencies as a chart can show.
func (r *Report) mainLatencies() []namedMetric {
	return firstOf(slices.DeleteFunc(r.headlineMetrics(), func(m namedMetric) bool { return m.Unit != "ms" || m.key.Group.IsNamed() }), chart.SeriesInks)
}

// keyLatencies returns as many of the headline latencies as a line can show.
func (r *Report) keyLatencies() []namedMetric {
	const most = 4
	metrics := slices.DeleteFunc(r.headlineMetrics(), func(m namedMetric) bool {
		sameAsTPOT := m.name == MetricITL && r.Metrics[MetricTPOT].N > 0
		return m.Unit != "ms" || sameAsTPOT || m.key.Metric == MetricReferenceTTFT || m.key.Group.By == figure.ByTurn || m.key.Group.IsNamed()
	})
	if len(metrics) > most {
		metrics = append(metrics[:most-1], metrics[len(metrics)-1])
	}
	return metrics
}

var plainNames = map[string]string{MetricTTFT: "TTFT", MetricTPOT: "TPOT", MetricITL: "ITL", MetricE2E: "end to end"}

// inWords gives one statistic of a latency, as in "TTFT/256 12.3 ms".
func (m namedMetric) inWords(stat string) string {
	name := figure.Key{Metric: cmp.Or(plainNames[m.key.Metric], shortName(m.key.Metric)), Group: m.key.Group}
	return fmt.Sprintf("%s %s ms", name, table.Rounded(m.Stat(stat)))
}
