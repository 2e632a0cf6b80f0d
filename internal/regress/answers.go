package regress

import (
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

func answerLength(a baseline.Answers) float64 { return a.Tokens }
func chunkSize(a baseline.Answers) float64    { return a.TokensPerChunk }

// sizesOf returns one size of each round's answers, in rising order, where it is known.
func sizesOf(answers []baseline.Answers, size func(baseline.Answers) float64) (sizes stats.Set) {
	for _, a := range answers {
		if size(a) > 0 {
			sizes = append(sizes, size(a))
		}
	}
	return stats.Of(sizes)
}

func answersOf(rounds []metrics.LoadRound) (answers []baseline.Answers) {
	for _, round := range rounds {
		answers = append(answers, round.Answers)
	}
	return answers
}

// apart reports whether all of one set lies more than pct above all of the other.
func apart(a, b stats.Set, pct float64) bool {
	factor := 1 + pct/100
	return a[0] > factor*slices.Max(b) || b[0] > factor*slices.Max(a)
}

func named(name string) func(report.Definition) bool {
	return func(d report.Definition) bool { return d.Name == name }
}

// likeAnswersPct is how far apart answers may be in length. Under a rate throughput follows
// their length, so they must be closer than its limit.
func (l Limits) likeAnswersPct() float64 {
	return min(l.ThroughputPct/2, likePct)
}

// workChange says how the answers differ in length from the baseline's, if they do.
func (j Load) workChange(rounds []metrics.LoadRound) (change string, changed bool) {
	now, stored := sizesOf(answersOf(rounds), answerLength), sizesOf(j.anchor().Answers, answerLength)
	if len(now) == 0 {
		return "", false
	}
	pct := j.Limits.likeAnswersPct()
	if len(stored) > 0 {
		return fmt.Sprintf("the work changed: answers have %s tokens on average, and had %s in the baseline", stats.Short(now.Percentile(50)), stats.Short(stored.Percentile(50))), apart(now, stored, pct)
	}
	// A baseline of schema 1 has no lengths. Shorter answers than were asked for can explain
	// a fall of throughput, if every latency is as it was.
	asked := float64(j.AskedTokens)
	if !above(asked, slices.Max(now)*(1+pct/100)) {
		return "", false
	}
	latency := verdictOf(j.judgeFigures(rounds, true, func(d report.Definition) bool { return !d.HigherIsBetter }))
	throughput := verdictOf(j.judgeFigures(rounds, true, named(report.TotalOutputTokensPerS)))
	return fmt.Sprintf("the work may have changed: throughput fell and no latency rose, and answers have %s of the %.0f tokens asked for", stats.Short(now.Percentile(50)), asked),
		latency == report.Pass && throughput != report.Pass
}

// decideOnOtherWork never passes. Only time per token means the same for answers of any length.
func (j Load) decideOnOtherWork(rounds []metrics.LoadRound, change string, last bool) Decision {
	d := Decision{Verdict: report.Inconclusive, Pending: !last && len(rounds) < minEvidence}
	series := report.Define(report.MetricTPOT).Stored[0].Name
	if _, measured := rounds[0].Figures[series]; measured && j.anchor().Series[series] != nil {
		perToken := decide(j.judgeFigures(rounds, last, named(report.MetricTPOT)), last)
		d.Gates, d.Reasons = perToken.Gates, perToken.Reasons
		d.Pending = d.Pending || perToken.Pending
		if perToken.Verdict == report.Fail {
			d.Verdict = report.Fail
		}
	}
	d.Reasons = slices.Insert(d.Reasons, 0, change+", so the other figures cannot be compared; does the server honour ignore_eos and the length limit?")
	d.Advise(remark.Rerun("make the server give answers as long as before or, if the change is intended, accept it", remark.On("reset")))
	return d
}

// chunkChange says how the chunks differ in size from the baseline's, if they do.
func (j Load) chunkChange(rounds []metrics.LoadRound) (change string, unlike bool) {
	now, stored := sizesOf(answersOf(rounds), chunkSize), sizesOf(j.anchor().Answers, chunkSize)
	if len(now) == 0 {
		return "", false
	}
	if len(stored) > 0 {
		return unlikeChunks(now, stored, "in the baseline")
	}
	// A baseline of schema 1 has no sizes. If chunks hold several tokens, and the usual gap grew
	// while the server got faster, its chunks must have been smaller.
	if risePct(now.Percentile(50), 1) <= likePct {
		return "", false
	}
	gaps := j.judgeFigures(rounds, true, named(report.MetricITL))
	throughput := j.judgeFigures(rounds, true, named(report.TotalOutputTokensPerS))
	grew := len(gaps) > 0 && gaps[0].Result != report.Pass
	faster := len(throughput) > 0 && throughput[0].DriftPct != nil && *throughput[0].DriftPct > 0
	timePerTokenIsGated := j.anchor().Series[report.Define(report.MetricTPOT).Stored[0].Name] != nil
	return fmt.Sprintf("chunks hold %s tokens, and seem to have held fewer in the baseline", stats.Short(now.Percentile(50))),
		grew && (faster || timePerTokenIsGated)
}

// unlikeChunks says how the chunks of some rounds differ in size from those before, if both are known and they do.
func unlikeChunks(now, before stats.Set, where string) (change string, unlike bool) {
	is, was := now.Percentile(50), before.Percentile(50)
	return fmt.Sprintf("chunks hold %s tokens, and held %s %s", stats.Short(is), stats.Short(was), where), math.Abs(risePct(is, was)) > likePct
}
