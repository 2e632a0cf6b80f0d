package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/escape"
)

// A Terminal writes reports for a reader at a terminal or of a log. The zero Terminal is brief and plain.
type Terminal struct {
	Verbose bool // write all that report.txt has

	// Paint, if set, colours the text of a verdict.
	Paint func(v Verdict, text string) string
}

// Write writes r. In brief that is its verdict, a few figures, its gates, and what happened and what to do next.
func (t Terminal) Write(w io.Writer, r *Report) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", escape.Line(r.Name), t.verdict(r.Verdict))
	if t.Verbose {
		t.writeWhole(&b, r)
	} else {
		t.writeBrief(&b, r)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteSummary writes one table, with a row for each run.
func (t Terminal) WriteSummary(w io.Writer, runs []*Report) error {
	rows := [][]string{{"check", "verdict", "warnings", "result"}}
	for _, r := range runs {
		rows = append(rows, []string{r.Name, string(r.Verdict), strconv.Itoa(len(r.Warnings)), r.outcome()})
	}
	_, err := io.WriteString(w, "Summary\n"+t.table(rows))
	return err
}

// outcome is what stands for r in a summary: its worst gate that did not pass, or else its main figures.
func (r *Report) outcome() string {
	var worst Gate
	for _, g := range r.Gates {
		if g.Result == r.Verdict && r.Check != Preflight && g.worsePct() > worst.worsePct() {
			worst = g
		}
	}
	switch {
	case r.Verdict == Pass, r.Verdict == Info, len(r.Reasons) == 0:
		return r.headline()
	case worst.DriftPct == nil || r.Aborted:
		return withoutMiddle(r.Reasons[0])
	}
	line := fmt.Sprintf("%s is %s, %s", worst.Label(), inUnit(worst.Value, worst.Unit), percent(worst.DriftPct))
	if stage, _, _ := strings.Cut(r.Reasons[0], ":"); slices.Contains(slowdownStages, stage) {
		return "slower in " + stage + "; at worst, " + line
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
func withoutMiddle(reason string) string {
	const kept = 45
	runes := []rune(reason)
	if len(runes) <= 2*kept {
		return reason
	}
	return string(runes[:kept]) + "…" + string(runes[len(runes)-kept:])
}

// slowdownStages are the words that open the first reason of a slowdown.
var slowdownStages = []string{"overhead", "prefill", "decode", "queue", "cache"}

func (t Terminal) verdict(v Verdict) string { return t.paint(v, escape.Line(string(v))) }

func (t Terminal) paint(v Verdict, text string) string {
	if t.Paint == nil {
		return text
	}
	return t.Paint(v, text)
}

// table paints the column of verdicts.
func (t Terminal) table(rows [][]string) string {
	verdicts := slices.Index(rows[0], "verdict")
	return escape.PaintedTable(rows, func(row, col int, cell string) string {
		if row == 0 || col != verdicts {
			return cell
		}
		return t.paint(Verdict(rows[row][col]), cell)
	})
}
