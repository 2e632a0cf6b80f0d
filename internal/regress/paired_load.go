package regress

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// PairedLoad judges two servers that take turns under the same load: the candidate by its
// failures and objectives, and then against the reference.
type PairedLoad struct {
	Limits Limits
	Turns
}

// Judge is a Judge.
func (j PairedLoad) Judge(turns []metrics.Turn, last bool) Decision {
	latest := turns[len(turns)-1]
	objectives := j.Limits.Objectives(latest.Candidate.Pooled)
	ofReference := latest.Reference.Pooled
	ofReference.Objectives = nil // it may well miss them, but its figures must be of the whole work
	for _, reason := range j.Limits.Objectives(ofReference).Reasons {
		objectives.fail("on the reference, so nothing can be compared: " + reason)
	}
	if objectives.Verdict == report.Fail {
		objectives.Advise(mendFailures)
		return objectives
	}

	var candidate, reference []metrics.LoadRound
	for _, turn := range turns {
		candidate = append(candidate, turn.Candidate)
		reference = append(reference, turn.Reference)
	}
	var d Decision
	now, before := sizesOf(answersOf(candidate), answerLength), sizesOf(answersOf(reference), answerLength)
	if len(now) > 0 && len(before) > 0 && apart(now, before, j.Limits.likeAnswersPct()) {
		// Only time per token means the same for answers of any length.
		d = j.advise(decide(j.judgeFigures(candidate, reference, last, named(report.MetricTPOT)), last), len(turns))
		if d.Verdict != report.Fail || len(d.Gates) == 0 {
			d.Verdict = report.Inconclusive
			d.Advice = []remark.Advice{remark.Rerun("make both servers give answers of the same length, and then")}
		}
		d.Reasons = slices.Insert(d.Reasons, 0, fmt.Sprintf("the work differs: answers have %s tokens on average, and %s from the reference, "+
			"so only tpot_ms can be compared; do both honour ignore_eos and the length limit?", stats.Short(now.Percentile(50)), stats.Short(before.Percentile(50))))
	} else {
		_, perToken := reference[0].Figures[report.Define(report.MetricTPOT).Stored[0].Name]
		gates := j.judgeFigures(candidate, reference, last, func(d report.Definition) bool {
			return d.Name != report.MetricITL || !perToken // gaps depend on the size of a chunk
		})
		chunks, unlike := unlikeChunks(sizesOf(answersOf(candidate), chunkSize), sizesOf(answersOf(reference), chunkSize), "from the reference")
		d = j.advise(j.Limits.decideWithTails(gates, j.tails(candidate, reference, unlike), theReference, last), len(turns))
		if unlike {
			d.Notef("long gaps are not compared, since %s", chunks)
		}
	}
	d.Gates = append(objectives.Gates, d.Gates...)
	d.Add(objectives.List, unseen(keysOf(reference), candidate))
	return d
}

// keysOf returns the gated figures that any of some rounds has.
func keysOf(rounds []metrics.LoadRound) []figure.Key {
	names := map[string]float64{}
	for _, round := range rounds {
		maps.Copy(names, round.Figures)
	}
	return gatedKeys(maps.Keys(names))
}

// judgeFigures compares the chosen figures that the reference has.
func (j PairedLoad) judgeFigures(candidate, reference []metrics.LoadRound, last bool, chosen func(report.Definition) bool) []report.Gate {
	var figures []pairs
	for _, key := range keysOf(reference) {
		p := pairs{key: key}
		for i := range candidate {
			if now, before := valuesOf(candidate[i:i+1], key), valuesOf(reference[i:i+1], key); now != nil && before != nil {
				p.candidate, p.reference = append(p.candidate, now...), append(p.reference, before...)
			}
		}
		if p.candidate != nil && chosen(report.Define(key.Metric)) {
			figures = append(figures, p)
		}
	}
	return j.gates(figures, j.Limits, last)
}
