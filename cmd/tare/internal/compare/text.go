package compare

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

// WriteText writes a table for each test, then what changed, and the conclusion last.
func (r *Result) WriteText(w io.Writer) error {
	var b strings.Builder
	for _, check := range r.Checks {
		check.write(&b)
	}
	found := r.findings()
	section(&b, "Not compared", r.Notes)
	section(&b, "Too few runs", found.few)
	section(&b, "Inconclusive", found.open)
	section(&b, "Better", found.better)
	section(&b, "Worse, but of no concern", found.worse)
	section(&b, "Refused", found.refused)
	section(&b, "Regressions", slices.Concat(found.failing, found.regressions))
	section(&b, "Files", r.Files)
	_, conclusion := found.conclusion()
	b.WriteString(conclusion + "\n")
	_, err := io.WriteString(w, b.String())
	return err
}

func (r *Result) findings() (found findings) {
	for _, check := range r.Checks {
		found.add(check)
	}
	found.refused = r.Refused()
	return found
}

func (check *Check) short() bool { return min(check.Before, check.After) < MinRuns }

// shown returns the figures worth a row: all those of a metric that can be a
// regression, or that changed.
func (check *Check) shown() []Change {
	metrics := map[string]bool{}
	for _, c := range check.Changes {
		metrics[c.Metric] = metrics[c.Metric] || c.rule.role != background || c.moved()
	}
	return slices.DeleteFunc(slices.Clone(check.Changes), func(c Change) bool { return !metrics[c.Metric] })
}

func (check *Check) write(b *strings.Builder) {
	if len(check.Refusals) > 0 && len(check.Notes) == 0 {
		return
	}
	order := ""
	if check.order != alternating {
		order = ", not alternating"
	}
	fmt.Fprintf(b, "test %s: %s before, %d after%s\n", escape.Line(check.Name), count(check.Before, "run"), check.After, order)
	figures := table.New("figure", "", "median", "ratio", "limit", "reading", "each run")
	for _, c := range check.shown() {
		reading := string(c.Reading)
		if c.Regression {
			reading = "WORSE"
		}
		figures.Add(c.title(), "before", number(stats.Median(c.Before)), "", "", "", each(c.Before))
		figures.Add("", "after", number(stats.Median(c.After)), number(c.ratio()), c.limit(), reading, each(c.After))
	}
	b.WriteString(figures.Text(nil))
	for _, note := range check.Notes {
		fmt.Fprintf(b, "  note: %s\n", escape.Line(note))
	}
	b.WriteByte('\n')
}

func section(b *strings.Builder, title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	b.WriteString(title + ":\n")
	for _, line := range lines {
		// The dash keeps a name from starting a line, where CI would take "::" for a command.
		b.WriteString("  - " + escape.Line(line) + "\n")
	}
	b.WriteByte('\n')
}

func (c *Change) title() string { return strings.TrimSpace(c.label + " " + c.Stat) }

func (c *Change) ratio() float64 { return stats.Median(c.After) / stats.Median(c.Before) }

// limit shows the limit of the figure's gate. A gate with no baseline has none in
// the figure's unit, so the change that it would allow is shown: its tolerance, or its
// floor if that is more.
func (c *Change) limit() string {
	switch {
	case c.Limit != nil:
		return number(*c.Limit)
	case c.rule.role == background || c.rule.ceiling != nil:
		return table.Absent
	}
	sign := "+"
	if c.rule.higher {
		sign = "-"
	}
	if c.rule.floor > 0 && c.least() == c.rule.floor {
		return sign + number(c.rule.floor)
	}
	return fmt.Sprintf("%s%.3g%%", sign, 100*c.rule.tolerance)
}

func (c *Change) summary() string {
	line := fmt.Sprintf("%s: %s to %s", c.title(), number(stats.Median(c.Before)), number(stats.Median(c.After)))
	switch ratio := c.ratio(); {
	case math.IsNaN(ratio) || math.IsInf(ratio, 0) || ratio <= 0:
	case c.moved() && max(ratio, 1/ratio) >= 1.5:
		line += fmt.Sprintf(", %.1f times %s", max(ratio, 1/ratio), c.Reading)
	default:
		line += fmt.Sprintf(", %+.1f%%", 100*(ratio-1))
	}
	return strings.Join(append([]string{line}, c.Notes...), "; ")
}

func each(values []float64) string {
	cells := make([]string, len(values))
	for i, v := range values {
		cells[i] = fmt.Sprintf("%-5s", number(v))
	}
	return strings.Join(cells, " ")
}

func number(v float64) string { return table.Number(&v) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
