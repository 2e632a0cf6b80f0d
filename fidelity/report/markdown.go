package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/tarebench/tare/internal/escape"
)

// WriteMarkdown writes a short summary of r in GitHub's Markdown, made to be
// appended to the file that GITHUB_STEP_SUMMARY names: the verdict, the gates,
// what happened and what to do next. Text from a server or a user stays text.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "\n### %s%s %s\n\n", markdownVerdict(r.Verdict), r.qualifier(), escape.CodeSpan(r.Name))
	if r.Weak {
		b.WriteString("⚠️ " + weakPass + ".\n\n")
	}
	if line := r.capacity(); line != "" && r.isSearch() {
		b.WriteString("It takes " + escape.CodeSpan(line) + ".\n\n")
	}
	if q := r.Requests; q.Scheduled > 0 {
		against := ""
		if r.hasBaseline() {
			against = ", baseline " + escape.CodeSpan(r.Baseline.Commit)
		} else if r.ReferenceCommit != "" {
			against = ", reference " + escape.CodeSpan(r.ReferenceCommit)
		}
		fmt.Fprintf(&b, "%d of %d requests succeeded. Server %s, machine %s, revision %s%s.\n\n",
			q.OK, q.Scheduled, escape.CodeSpan(r.Server), escape.CodeSpan(r.Machine), escape.CodeSpan(r.Commit), against)
	}
	b.WriteString(r.gateTable(r.Gates, exactInUnit).Markdown(func(row int, _ string) string { return markdownVerdict(r.Gates[row].Result) }))
	b.WriteString(r.settledTable(exactInUnit).Markdown(func(row int, _ string) string { return markdownVerdict(r.SettledBy.briefGates()[row].Result) }))
	b.WriteString(r.Accepted.table().Markdown(nil))
	if improvement := r.improvement(); improvement != "" {
		markdownList(&b, "Faster", []string{improvement})
	}
	markdownList(&b, "Why", r.Reasons)
	b.WriteString(r.slowestTable(briefSlowest).Markdown(nil))
	markdownList(&b, "Warnings", r.Warnings)
	markdownList(&b, "Next", r.Next)
	_, err := io.WriteString(w, b.String())
	return err
}

func markdownList(b *strings.Builder, title string, items []string) {
	const most = 20 // GitHub drops a step's whole summary once it passes 1 MiB
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(b, "**%s**\n\n", title)
	for _, item := range firstOf(items, most) {
		fmt.Fprintf(b, "- %s\n", escape.CodeSpan(item))
	}
	if more := len(items) - most; more > 0 {
		fmt.Fprintf(b, "- and %d more in report.txt\n", more)
	}
	b.WriteByte('\n')
}

func markdownVerdict(v Verdict) string {
	if v == "" {
		return "n/a"
	}
	if look, known := looks[v]; known {
		return look.sign + " " + string(v)
	}
	return "unknown"
}
