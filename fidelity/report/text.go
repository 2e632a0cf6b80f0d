package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/escape"
)

// WriteText writes all of r as text: the verdict, the gates, the other
// metrics, and then what happened and what to do next.
func (r *Report) WriteText(w io.Writer) error { return Terminal{Verbose: true}.Write(w, r) }

func (t Terminal) writeWhole(b *strings.Builder, r *Report) {
	writeIndented(b, r.summaryLines())
	tables := [][][]string{
		r.gateRows(), r.metricRows("metric", false), r.metricRows("reported by the server", true),
		r.stageRows(), r.roundRows(), r.shardRows(),
	}
	if r.Check == Search {
		tables = [][][]string{r.gateRows(), r.searchSteps().table()}
	}
	for _, rows := range tables {
		if len(rows) > 1 {
			b.WriteString("\n" + t.table(rows))
		}
	}
	b.WriteByte('\n')
	writeRemarks(b, r, r.Notes, r.Reasons)
	fmt.Fprintf(b, "  verdict: %s\n", t.verdict(r.Verdict))
}

func writeIndented(b *strings.Builder, lines []string) {
	for _, line := range lines {
		fmt.Fprintf(b, "  %s\n", escape.Line(line))
	}
}

func writeRemarks(b *strings.Builder, r *Report, notes, reasons []string) {
	list := func(label string, items ...string) {
		for _, item := range items {
			fmt.Fprintf(b, "  %-8s %s\n", label+":", escape.Line(item))
		}
	}
	list("note", notes...)
	for _, f := range r.Requests.Failures {
		list("failed", fmt.Sprintf("%d × %s, such as: %s", f.Count, f.Cause, f.Example))
	}
	list("warning", r.Warnings...)
	list("why", reasons...)
	list("next", r.Next...)
}

func (r *Report) summaryLines() []string {
	lines := []string{fmt.Sprintf("server: %s; %s clock; machine %s; revision %s",
		strings.TrimSuffix(cmp.Or(r.Server, "none")+", version "+r.ServerVersion, ", version "), r.Clock, r.Machine, cmp.Or(r.Commit, "unknown"))}
	if r.Requests.Scheduled > 0 {
		lines = append(lines, "requests: "+r.requestCounts())
	}
	if t := r.Totals; t.MeanConcurrency != nil {
		lines = append(lines, fmt.Sprintf("load reached: %s requests/s, %d in flight at most and %.1f on average",
			number(t.RatePerS), t.PeakConcurrency, *t.MeanConcurrency))
	}
	if r.Check.Traits().UnderLoad && r.Requests.OK > 0 {
		lines = append(lines, "throughput: "+r.throughput(number))
	}
	if line := r.serverLine(); line != "" {
		lines = append(lines, "the server's own page: "+line)
	}
	if h := r.Host; h != nil {
		lines = append(lines, fmt.Sprintf("host: %d stalls (%.0f ms in all, longest %.1f ms), %.0f ms of CPU stolen, %.0f ms throttled",
			h.Stalls, h.StalledMS, h.LongestStallMS, h.StolenMS, h.ThrottledMS))
	}
	if base := r.Baseline; base != nil && base.Found {
		lines = append(lines, fmt.Sprintf("baseline: recorded %s ago at revision %s, rounds: %d, in %s",
			roughAge(r.Time.Sub(base.RecordedAt)), cmp.Or(base.Commit, "unknown"), base.Rounds, base.Path))
	}
	return lines
}

func (r *Report) requestCounts() string {
	q, t := r.Requests, r.Totals
	line := fmt.Sprintf("%d scheduled, %d ok, %d failed", q.Scheduled, q.OK, q.Failed)
	if q.Unsent > 0 {
		line += fmt.Sprintf(", %d not sent", q.Unsent)
	}
	if t.Resent > 0 {
		line += fmt.Sprintf(", %d resent", t.Resent)
	}
	if q.Pairing != nil {
		line += fmt.Sprintf(", %d paired", q.Pairing.Paired)
	}
	if t.DurationS > 0 {
		line += fmt.Sprintf(", in %.1f s", t.DurationS)
	}
	return line
}

func (r *Report) throughput(show func(*float64) string) (line string) {
	t := r.Totals
	if t.OutputTokensPerS != nil {
		line += show(t.OutputTokensPerS) + " tokens/s, "
	}
	line += show(t.RequestsPerS) + " requests/s"
	if t.InputTokensPerS != nil {
		line += fmt.Sprintf("; input %s tokens/s", show(t.InputTokensPerS))
	}
	if t.CachedFraction != nil {
		line += fmt.Sprintf(", %.1f%% cached", 100**t.CachedFraction)
	}
	if t.GoodputFraction != nil {
		line += fmt.Sprintf("; goodput %s requests/s (%.1f%%)", show(t.GoodputPerS), 100**t.GoodputFraction)
	}
	if t.Underruns != nil {
		line += fmt.Sprintf("; %d playback underruns", *t.Underruns)
	}
	return line
}

// serverLine gives what the server's Prometheus page showed.
func (r *Report) serverLine() string {
	var parts []string
	add := func(format string, v *float64, scale float64) {
		if v != nil {
			parts = append(parts, fmt.Sprintf(format, *v*scale))
		}
	}
	add("at most %.0f requests waiting", r.Metrics[MetricServerWaiting].Max, 1)
	add("%.0f running", r.Metrics[MetricServerRunning].Max, 1)
	add("%.0f%% of the KV cache used", r.Metrics[MetricServerKVCacheUsed].Max, 100)
	add("%.0f preemptions", r.Totals.ServerPreemptions, 1)
	add("%.1f%% cache hits", r.Totals.ServerCacheHitFraction, 100)
	add("%.1f%% of draft tokens accepted", r.Totals.ServerDraftAcceptedFraction, 100)
	return strings.Join(parts, ", ")
}

func roughAge(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%d days", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%d hours", d/time.Hour)
	}
	return max(d, 0).Round(time.Second).String()
}
