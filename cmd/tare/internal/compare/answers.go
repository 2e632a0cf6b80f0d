package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

// likeAnswers is the share by which the answers of the sides may differ, and still be the same work.
const likeAnswers = 0.1

var (
	followChunks = []string{report.MetricITL, report.MetricTPOC}
	followLength = []string{report.MetricE2E, report.TotalOutputTokensPerS, report.TotalRequestsPerS, report.TotalGoodputPerS}
)

// markUnlikeAnswers finds the figures that would differ even at the same speed, because
// the server now cuts its answers into other chunks, or ends them elsewhere.
func (check *Check) markUnlikeAnswers(before, after []*report.Report) {
	if traits := after[0].Check.Traits(); !traits.UnderLoad || traits.FindsLoad {
		return
	}
	chunks := func(r *report.Report) int { return r.Totals.Chunks }
	if b, a := tokensPer(chunks, before), tokensPer(chunks, after); differ(b, a) {
		check.mark(followChunks, fmt.Sprintf("tokens per chunk went from %s to %s, so the gaps between chunks are not comparable", number(b), number(a)))
	}
	hasUnseen := func(r *report.Report) bool { return r.Totals.UnseenTokens > 0 }
	if slices.ContainsFunc(before, hasUnseen) != slices.ContainsFunc(after, hasUnseen) {
		check.mark([]string{report.MetricTPOT, report.MetricTokensPerSPerUser},
			"only one side leaves reasoning that was not streamed out of its time for a token, as older releases did not: measure those again")
	}
	answers := func(r *report.Report) int {
		return cmp.Or(r.Metrics[report.MetricE2E].N, r.Requests.OK) // a paired run counts the reference's requests too
	}
	if b, a := tokensPer(answers, before), tokensPer(answers, after); differ(b, a) {
		check.mark(followLength, fmt.Sprintf("the work changed: an answer has %s tokens before and %s after", number(b), number(a)))
		check.workChanged = true
	}
}

// markUnlikeMethods finds runs from both before and after tare measured the steady state. Only their time
// for a token is still of the same thing.
func (check *Check) markUnlikeMethods(runs []*report.Report) {
	if !slices.ContainsFunc(runs, func(r *report.Report) bool { return r.Steady != runs[0].Steady }) {
		return
	}
	var metrics []string
	for _, c := range check.Changes {
		if c.Metric != report.MetricTPOT && c.Metric != report.TotalFailedFraction {
			metrics = append(metrics, c.Metric)
		}
	}
	check.mark(metrics, "some runs are from before tare measured the steady state, so only the time for a token compares: measure those again")
	check.workChanged = true
}

func (check *Check) mark(metrics []string, why string) {
	check.Notes = append(check.Notes, why)
	for i := range check.Changes {
		if slices.Contains(metrics, check.Changes[i].Metric) {
			check.Changes[i].unlike = why
		}
	}
}

// tokensPer returns the median over runs of their tokens for each of some unit. It is NaN
// if they count no tokens, as for audio.
func tokensPer(units func(*report.Report) int, runs []*report.Report) float64 {
	var ratios []float64
	for _, r := range runs {
		if r.Totals.OutputTokens > 0 && units(r) > 0 {
			ratios = append(ratios, float64(r.Totals.OutputTokens)/float64(units(r)))
		}
	}
	return stats.Median(ratios)
}

func differ(before, after float64) bool { return math.Abs(after-before) > likeAnswers*before }
