package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/tarebench/tare/internal/escape"
)

// GitHub drops a step's whole summary once it passes 1 MiB.
const (
	markdownMaxText  = 1000 // bytes of one piece of text
	markdownMaxItems = 20   // items of one list
)

// WriteMarkdown writes a short summary of r in GitHub's Markdown, made to be
// appended to the file that GITHUB_STEP_SUMMARY names: the verdict, the gates,
// what happened and what to do next. Text from a server or a user stays text.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "\n### %s %s\n\n", markdownVerdict(r.Verdict), codeSpan(r.Name))
	if q := r.Requests; q.Scheduled > 0 {
		against := ""
		if base := r.Baseline; base != nil && base.Found {
			against = ", baseline " + codeSpan(base.Commit)
		}
		fmt.Fprintf(&b, "%d of %d requests succeeded. Server %s, machine %s, revision %s%s.\n\n",
			q.OK, q.Scheduled, codeSpan(r.Server), codeSpan(r.Machine), codeSpan(r.Commit), against)
	}
	if len(r.Gates) > 0 {
		basis := r.basisHeading()
		fmt.Fprintf(&b, "| Gate | Now | %s%s | Limit | Drift | Verdict |\n| --- | ---: | ---: | ---: | ---: | --- |\n", strings.ToUpper(basis[:1]), basis[1:])
		for _, g := range r.Gates {
			// Parsers disagree on how a bar is escaped in a cell, so none is left.
			name := codeSpan(strings.ReplaceAll(g.Label(), "|", "¦"))
			fmt.Fprintf(&b, "| %s | %s | %s | %s | %s | %s |\n", name,
				number(g.Value), r.basis(g), number(g.Limit), percent(g.DriftPct), markdownVerdict(g.Result))
		}
		b.WriteByte('\n')
	}
	markdownList(&b, "Why", r.Reasons)
	markdownList(&b, "Warnings", r.Warnings)
	markdownList(&b, "Next", r.Next)
	_, err := io.WriteString(w, b.String())
	return err
}

func markdownList(b *strings.Builder, title string, items []string) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(b, "**%s**\n\n", title)
	for _, item := range items[:min(len(items), markdownMaxItems)] {
		fmt.Fprintf(b, "- %s\n", codeSpan(item))
	}
	if more := len(items) - markdownMaxItems; more > 0 {
		fmt.Fprintf(b, "- and %d more in report.txt\n", more)
	}
	b.WriteByte('\n')
}

func markdownVerdict(v Verdict) string {
	switch v {
	case Pass:
		return "✅ PASS"
	case Fail:
		return "❌ FAIL"
	case ServerAtCapacity, Inconclusive:
		return "⚠️ " + string(v)
	case Info:
		return "ℹ️ INFO"
	case "":
		return "n/a"
	}
	return "unknown"
}

// codeSpan returns s as a code span. Backslash escapes would not do: outside
// code, GitHub still makes links of addresses, @names and commit hashes.
func codeSpan(s string) string {
	s = strings.TrimSpace(escape.Line(escape.Cut(s, markdownMaxText)))
	if s == "" {
		return "unknown"
	}
	// With no backtick inside, nothing can end the span early.
	return "`" + strings.ReplaceAll(s, "`", "'") + "`"
}
