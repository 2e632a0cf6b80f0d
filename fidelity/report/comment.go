package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

// CommentMarker ends a comment, so that a workflow can find its own earlier one. No reader sees it.
const CommentMarker = "<!-- tare summary -->"

const (
	commentBytes = 60_000 // GitHub refuses a comment of over 65,536 characters
	commentRows  = 30
)

// WriteComment writes summary.md: some runs as one comment on a pull request. Its first line has the worst
// of their results. Then come the figures that moved, and the rest is folded away.
func WriteComment(w io.Writer, runs []*Report) error {
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b *Report) int {
		return cmp.Or(a.urgency()-b.urgency(), cmp.Compare(b.worstGate().worsePct(), a.worstGate().worsePct()))
	})
	var b strings.Builder
	b.WriteString(firstLine(runs) + "\n\n")
	moved, verdicts := movedTable(runs)
	b.WriteString(moved.Markdown(func(row int, _ string) string { return markdownVerdict(verdicts[row]) }))
	_ = WriteRankingMarkdown(&b, runs) // it cannot fail
	for _, r := range firstOf(runs, commentRows) {
		if accepted := r.Accepted.table(); !accepted.Empty() {
			fmt.Fprintf(&b, "%s has a new baseline:\n\n%s", escape.CodeSpan(r.Name), accepted.Markdown(nil))
		}
	}
	for _, r := range firstOf(runs, 1) {
		if r.Verdict == Pass { // which they may qualify
			markdownList(&b, "Warnings", firstOf(r.Warnings, 3))
		} else {
			markdownList(&b, "Next", firstOf(r.Next, 3))
		}
	}

	warnings := 0
	for _, r := range runs {
		warnings += len(r.Warnings)
	}
	fmt.Fprintf(&b, "<details><summary>%s in full, with %s</summary>\n\n", stats.Count(len(runs), "check"), stats.Count(warnings, "warning"))
	for i, r := range runs {
		var whole strings.Builder
		_ = r.WriteMarkdown(&whole) // it cannot fail
		if b.Len()+whole.Len() > commentBytes {
			fmt.Fprintf(&b, "\nThe output folder has %d more.\n", len(runs)-i)
			break
		}
		b.WriteString(whole.String())
	}
	_, err := io.WriteString(w, b.String()+"\n</details>\n\n"+CommentMarker+"\n")
	return err
}

// urgency is lowest for the run that a reviewer must see first.
func (r *Report) urgency() int {
	isCompared := r.hasBaseline() || r.hasReference()
	return slices.Index([]bool{
		r.IsSlower(), r.Verdict == Fail, r.Verdict != Pass && r.Verdict != Info, r.allowedSlowdown().DriftPct != nil, r.Weak, r.Accepted != nil,
		r.Verdict == Pass && isCompared, r.Verdict == Pass, true,
	}, true)
}

// firstLine says what the first of some runs found, of which revisions and on what work.
func firstLine(runs []*Report) string {
	if len(runs) == 0 {
		return "Nothing was measured."
	}
	r := runs[0]
	if rankings := serverRankings(runs); len(rankings) > 0 && !r.IsSlower() {
		return fmt.Sprintf("%s **%s** in %s.%s", looks[r.Verdict].sign, escape.CodeSpan(rankings[0].conclusion()), escape.CodeSpan(rankings[0][0].Rank.Name), tally(runs))
	}
	subject, before := "The server", "its "+r.beforeName()
	if r.Check.Traits().OfHarness {
		subject = "tare's own timing"
	} else if r.Commit != "" {
		subject = escape.CodeSpan(r.Commit)
	}
	reference := ""
	if revision := r.comparedWith(); revision != "" {
		before = escape.CodeSpan(revision)
		reference = ", " + before + ","
	}
	where := "in " + escape.CodeSpan(r.Name)
	if work := r.Work(); work != "" {
		where = fmt.Sprintf("on %s (%s)", escape.CodeSpan(work), escape.CodeSpan(r.Name))
	}
	line, worst := "", r.worstGate()
	switch {
	case r.IsSlower() && worst.DriftPct != nil:
		stage := ""
		if r.Stage != "" && !r.isSearch() {
			stage = " in " + escape.CodeSpan(r.Stage)
		}
		line = fmt.Sprintf("**%s is slower than %s%s**, %s: %s", subject, before, stage, where, worst.inWords())
	case r.AbortCause == AbortBuild:
		line = fmt.Sprintf("**%s does not build**, so nothing was measured: %s", subject, r.firstReason())
	case r.AbortCause == AbortReference:
		line = fmt.Sprintf("**The reference%s could not be measured**, which says nothing of the change: %s", reference, r.firstReason())
	case r.Aborted:
		line = fmt.Sprintf("**%s could not be measured** %s: %s", subject, where, r.firstReason())
	case r.Verdict == Fail:
		line = fmt.Sprintf("**%s fails** %s: %s", subject, where, r.firstReason())
	case r.Verdict != Pass && r.Verdict != Info:
		line = fmt.Sprintf("**It is not known whether %s is slower than %s** %s: %s", strings.Replace(subject, "The", "the", 1), before, where, r.firstReason())
	case r.Baseline != nil && r.Baseline.Stored && !r.hasBaseline():
		line = fmt.Sprintf("**%s is the new baseline**, %s", subject, where)
	case r.Verdict == Info:
		line = fmt.Sprintf("**%s was measured, and compared with nothing**, %s", subject, where)
	case !r.hasBaseline() && !r.hasReference():
		line = fmt.Sprintf("**%s is within its limits**, and was compared with no other revision, %s", subject, where)
	case r.allowedSlowdown().DriftPct != nil:
		line = fmt.Sprintf("**%s is slower than %s, within its limits**, %s: %s", subject, before, where, r.allowedSlowdown().inWords())
	case r.Weak:
		line = fmt.Sprintf("**%s shows no slowdown from %s, but +30%% would not have shown either**, %s", subject, before, where)
	default:
		line = fmt.Sprintf("**%s shows no slowdown from %s** beyond its limits, %s", subject, before, where)
	}
	return looks[r.Verdict].sign + " " + line + "." + tally(runs)
}

// isClearlyWorse reports whether a median or a throughput has risen by enough for a reviewer to know, whatever its limit.
func (g Gate) isClearlyWorse() bool {
	const leastPct = 5
	best := Gate{Metric: g.Metric, DriftPct: g.LowPct}
	if Define(g.Metric).HigherIsBetter {
		best.DriftPct = g.HighPct
	}
	return (g.Stat == "p50" || Define(g.Metric).HigherIsBetter) && g.worsePct() > leastPct && best.worsePct() > 0
}

// allowedSlowdown returns the gate of a PASS that is most clearly worse, or the zero Gate.
func (r *Report) allowedSlowdown() (worst Gate) {
	for _, g := range r.decider().gatesWhere(Gate.isClearlyWorse) {
		if r.Verdict == Pass && g.worsePct() > worst.worsePct() {
			worst = g
		}
	}
	return worst
}

func (r *Report) firstReason() string {
	return escape.CodeSpan(strings.Join(firstOf(r.Reasons, 1), ""))
}

// inWords gives a gate that has a change in Markdown, with both of its sides.
func (g Gate) inWords() string {
	g = g.inOwnUnit()
	figures := fmt.Sprintf("%s is %s, against %s", g.Label(), inUnit(g.Value, g.Unit), inUnit(g.Baseline, g.Unit))
	return fmt.Sprintf("%s (%s)", escape.CodeSpan(figures), g.change(g.DriftPct))
}

// tally counts the verdicts of several runs.
func tally(runs []*Report) string {
	var counts []string
	for _, v := range []Verdict{Fail, ServerAtCapacity, Inconclusive, Pass, Info} {
		if n := len(slices.DeleteFunc(slices.Clone(runs), func(r *Report) bool { return r.Verdict != v })); n > 0 && len(runs) > 1 {
			counts = append(counts, fmt.Sprintf("%d %s", n, v))
		}
	}
	return listed(" All checks: %s.", counts)
}

// movedTable has a row for each figure that did not pass, or is clearly better or worse.
func movedTable(runs []*Report) (t *table.Table, verdicts []Verdict) {
	t = table.New("check", "figure", "before", "now", "change", "interval", table.Verdict, "")
	for _, r := range runs {
		for _, g := range r.decider().Gates {
			if g.DriftPct == nil || g.Result == "" || g.Result == Pass && !g.Improved && !g.isClearlyWorse() || len(verdicts) == commentRows {
				continue
			}
			g, remark := g.inOwnUnit(), ""
			if g.Improved {
				remark = "improved"
			}
			t.Add(r.Name, g.Label(), inUnit(g.Baseline, g.Unit), inUnit(g.Value, g.Unit), g.change(g.DriftPct), g.interval(), string(g.Result), remark)
			verdicts = append(verdicts, g.Result)
		}
	}
	return t, verdicts
}
