package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/table"
)

// A Terminal writes reports for a reader at a terminal or of a log. The zero Terminal is brief and plain.
type Terminal struct {
	Verbose bool // write all that report.txt has

	// Paint, if set, colours the text of a verdict.
	Paint func(v Verdict, text string) string
}

// WriteText writes all of r as text: the verdict, the gates, the other
// metrics, and then what happened and what to do next.
func (r *Report) WriteText(w io.Writer) error { return Terminal{Verbose: true}.Write(w, r) }

// Write writes r. In brief that is its verdict, a few figures, its gates, and what happened and what to do next.
func (t Terminal) Write(w io.Writer, r *Report) error {
	var b strings.Builder
	verdict := t.paint(r.Verdict, escape.Line(r.verdictText()))
	fmt.Fprintf(&b, "%s: %s\n", escape.Line(r.Name), verdict)
	if t.Verbose {
		t.writeWhole(&b, r)
		fmt.Fprintf(&b, "  verdict: %s\n", verdict)
	} else {
		t.writeBrief(&b, r)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (t Terminal) writeWhole(b *strings.Builder, r *Report) {
	for _, line := range r.wholeLines() {
		fmt.Fprintf(b, "  %s\n", escape.Line(line))
	}
	tables := []*table.Table{r.gateTable(r.Gates, exactInUnit), r.settledTable(exactInUnit), r.groupTable(len(r.Groups)), r.replicaTable(), r.Accepted.table(), r.slowestTable(len(r.Slowest)), r.searchSteps().table()}
	if !r.isSearch() { // whose metrics are those of one step
		tables = append(tables, r.detailTables()...)
	}
	for _, rows := range tables {
		if text := rows.Text(t.mark); text != "" {
			b.WriteString("\n" + text)
		}
	}
	b.WriteByte('\n')
	writeRemarks(b, r, r.Notes, r.Reasons)
}

// How many of the slowest requests, and of the groups, a short form lists.
const briefSlowest, briefGroups = 5, 12

func (t Terminal) writeBrief(b *strings.Builder, r *Report) {
	writeList(b, "server", r.subject())
	if r.isSearch() {
		writeList(b, "takes", r.capacity())
	}
	if r.Requests.Scheduled > 0 {
		writeFigures(b, r)
	}
	b.WriteString(r.groupTable(briefGroups).Text(nil))
	if len(r.Replicas) <= briefGroups {
		b.WriteString(r.replicaTable().Text(nil))
	}
	b.WriteString(r.gateTable(r.briefGates(), inUnit).Text(t.mark))
	b.WriteString(r.settledTable(inUnit).Text(t.mark))
	b.WriteString(r.Accepted.table().Text(nil))
	b.WriteString(r.slowestTable(briefSlowest).Text(nil))
	b.WriteString(r.searchSteps().table().Text(t.mark))
	if r.Check.Traits().OfHarness {
		b.WriteString(r.rounds().table().Text(t.mark))
	}
	if len(r.Shards) > 1 {
		b.WriteString(r.shardTable().Text(nil))
	}
	notes := slices.DeleteFunc(slices.Clone(r.Notes), func(note string) bool { return slices.Contains(r.Routine, note) })
	writeRemarks(b, r, notes, r.firstReasons())
}

func writeFigures(b *strings.Builder, r *Report) {
	writeList(b, "sent", r.requestCounts()+r.loadReached())
	if r.servedLoad() {
		writeList(b, "latency", r.latencies())
		writeList(b, "by turn", r.byTurn())
		writeList(b, "session", r.sessionLine())
		writeList(b, "served", r.throughput(table.Rounded))
	} else if !slices.ContainsFunc(r.Gates, func(g Gate) bool { return g.Stat != "" }) {
		writeList(b, "latency", r.latencies())
	}
	writeList(b, "cancel", r.releaseLine())
	writeList(b, "cache", r.cacheLine())
	writeList(b, "metrics", r.serverLine())
	writeList(b, "gpu", r.gpuLine())
	if !r.Check.Traits().OfHarness { // whose gates say it
		writeList(b, "harness", r.harnessLine())
		writeList(b, "late", r.latenessLine())
	}
}

// briefGates returns the gates that no line stands for, less what does not bear on their verdicts.
func (r *Report) briefGates() []Gate {
	gates := r.gatesWhere(func(g Gate) bool {
		isOneOfMany := g.Result == Pass && g.key().Group.IsNamed() && len(r.Groups) > briefGroups/3
		return g.Result != "" && !g.isGoodCacheEvidence() && !isOneOfMany
	})
	for i, g := range gates {
		switch g.Result {
		case Pass:
			gates[i].Blames = ""
		case Fail:
			gates[i].DetectablePct = nil
		}
	}
	return gates
}

func writeRemarks(b *strings.Builder, r *Report, notes, reasons []string) {
	writeList(b, "faster", r.improvement())
	writeList(b, "note", notes...)
	writeList(b, "failed", r.failureLines()...)
	writeList(b, "warning", r.Warnings...)
	writeList(b, "why", reasons...)
	writeList(b, "next", r.Next...)
}

// writeList writes a labelled line for each item that is not empty.
func writeList(b *strings.Builder, label string, items ...string) {
	for _, item := range items {
		if item != "" {
			fmt.Fprintf(b, "  %-8s %s\n", label+":", escape.Line(item))
		}
	}
}

// WriteSummary writes one table, with a row for each run.
func (t Terminal) WriteSummary(w io.Writer, runs []*Report) error {
	summary := table.New("check", table.Verdict, "warnings", "result")
	for _, r := range runs {
		summary.Add(r.Name, r.verdictText(), strconv.Itoa(len(r.Warnings)), r.outcome())
	}
	text := summary.Text(func(row int, cell string) string { return t.paint(runs[row].Verdict, cell) })
	_, err := io.WriteString(w, "Summary\n"+text)
	return err
}

func (t Terminal) paint(v Verdict, text string) string {
	if t.Paint == nil {
		return text
	}
	return t.Paint(v, text)
}

// mark paints a cell that holds a verdict and nothing else.
func (t Terminal) mark(_ int, cell string) string { return t.paint(Verdict(cell), cell) }
