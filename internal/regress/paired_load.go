package regress

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// PairedLoad judges two servers that take turns under the same load: the candidate by its
// failures and objectives, and then against the reference.
type PairedLoad struct {
	Limits LoadLimits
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
		d = j.judgeFigures(candidate, reference, last, named(report.MetricTPOT))
		if d.Verdict != report.Fail || len(d.Gates) == 0 {
			d.Verdict = report.Inconclusive
			d.Advice = []remark.Advice{remark.Rerun("make both servers give answers of the same length, and then")}
		}
		d.Reasons = slices.Insert(d.Reasons, 0, fmt.Sprintf("the work differs: answers have %s tokens on average, and %s from the reference, "+
			"so only tpot_ms can be compared; do both honour ignore_eos and the length limit?", stats.Short(middle(now)), stats.Short(middle(before))))
	} else {
		_, perToken := reference[0].Figures[report.Define(report.MetricTPOT).Stored[0].Name]
		d = j.judgeFigures(candidate, reference, last, func(d report.Definition) bool {
			return d.Name != report.MetricITL || !perToken // gaps depend on the size of a chunk
		})
	}
	d.Gates = append(objectives.Gates, d.Gates...)
	d.Add(objectives.List)
	return d
}

// judgeFigures compares the chosen figures that the reference has.
func (j PairedLoad) judgeFigures(candidate, reference []metrics.LoadRound, last bool, chosen func(report.Definition) bool) Decision {
	var gates []report.Gate
	var comparisons []Comparison
	for _, d := range report.Catalog() {
		for _, series := range d.Stored {
			if _, measured := reference[0].Figures[series.Name]; !measured || !chosen(d) {
				continue
			}
			c := Comparison{Candidate: valuesOf(candidate, series.Name), Reference: valuesOf(reference, series.Name), HigherIsBetter: d.HigherIsBetter}
			c.LimitPct, c.Floor = j.Limits.ofGate(d, series.Stat)
			g := loadGate(d, series.Stat)
			g.Unit = "ratio"
			comparisons = append(comparisons, c)
			gates = append(gates, g)
		}
	}
	outcome, figures := j.Turns.Judge(comparisons, last)
	for i, f := range figures {
		gates[i] = f.with(gates[i])
	}
	return j.advise(decide(outcome, gates))
}

// advise says what to do about a run of turns that did not pass.
func (r Turns) advise(d Decision) Decision {
	switch {
	case d.Verdict == report.Fail:
		d.Advise(remark.Rerun("find what made the candidate slower than the reference, and then"))
	case d.Verdict == report.Inconclusive && r.Most < r.SettingMax:
		d.Advise(remark.Rerun("take more turns", remark.Setting{Name: r.Setting, Value: strconv.Itoa(min(3*max(r.Most, minEvidence), r.SettingMax))}))
	case d.Verdict == report.Inconclusive:
		d.Advise(remark.Rerun("the servers differ by about the limit, or the noise is too large; on a quieter machine"))
	}
	return d
}
