package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/ground/escape"
)

// WriteText writes r for a terminal: the verdict, the gates, the other
// metrics, and then what happened and what to do next.
func (r *Report) WriteText(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", escape.Line(r.Name), escape.Line(string(r.Verdict)))
	for _, line := range r.summaryLines() {
		fmt.Fprintf(&b, "  %s\n", escape.Line(line))
	}
	tables := [][][]string{
		r.gateRows(), r.metricRows("metric", false), r.metricRows("reported by the server", true),
		r.roundRows(), r.shardRows(),
	}
	if r.Check == Search {
		tables = [][][]string{r.gateRows(), r.searchSteps().table()}
	}
	for _, rows := range tables {
		if len(rows) > 1 {
			b.WriteString("\n" + escape.Table(rows))
		}
	}
	b.WriteByte('\n')
	list := func(label string, items []string) {
		for _, item := range items {
			fmt.Fprintf(&b, "  %-8s %s\n", label+":", escape.Line(item))
		}
	}
	list("note", r.Notes)
	for _, f := range r.Requests.Failures {
		list("failed", []string{fmt.Sprintf("%d × %s, such as: %s", f.Count, f.Cause, f.Example)})
	}
	list("warning", r.Warnings)
	list("why", r.Reasons)
	list("next", r.Next)
	list("verdict", []string{string(r.Verdict)})
	_, err := io.WriteString(w, b.String())
	return err
}

func (r *Report) summaryLines() []string {
	lines := []string{fmt.Sprintf("server: %s; %s clock; machine %s; revision %s",
		strings.TrimSuffix(cmp.Or(r.Server, "none")+", version "+r.ServerVersion, ", version "), r.Clock, r.Machine, cmp.Or(r.Commit, "unknown"))}
	q, t := r.Requests, r.Totals
	if q.Scheduled > 0 {
		line := fmt.Sprintf("requests: %d scheduled, %d ok, %d failed", q.Scheduled, q.OK, q.Failed)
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
		lines = append(lines, line)
	}
	if t.MeanConcurrency != nil {
		lines = append(lines, fmt.Sprintf("load reached: %s requests/s, %d in flight at most and %.1f on average",
			number(t.RatePerS), t.PeakConcurrency, *t.MeanConcurrency))
	}
	if r.Check.underLoad() && q.OK > 0 {
		line := "throughput: "
		if t.OutputTokensPerS != nil {
			line += number(t.OutputTokensPerS) + " tokens/s, "
		}
		line += number(t.RequestsPerS) + " requests/s"
		if t.InputTokensPerS != nil {
			line += fmt.Sprintf("; input %s tokens/s", number(t.InputTokensPerS))
		}
		if t.CachedFraction != nil {
			line += fmt.Sprintf(", %.1f%% cached", 100**t.CachedFraction)
		}
		if t.GoodputFraction != nil {
			line += fmt.Sprintf("; goodput %s requests/s (%.1f%%)", number(t.GoodputPerS), 100**t.GoodputFraction)
		}
		if t.Underruns != nil {
			line += fmt.Sprintf("; %d playback underruns", *t.Underruns)
		}
		lines = append(lines, line)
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

func (r *Report) gateRows() [][]string {
	if r.Check == Preflight {
		return r.preflightGateRows()
	}
	rows := [][]string{{"gate", "now", r.basisHeading(), "limit", "drift", "catches", "verdict"}}
	for _, g := range r.Gates {
		rows = append(rows, []string{g.Label(), number(g.Value), r.basis(g), number(g.Limit),
			percent(g.DriftPct), percent(g.DetectablePct), cmp.Or(string(g.Result), "n/a")})
	}
	return rows
}

// basisHeading names the column of basis.
func (r *Report) basisHeading() string {
	if r.Check.isPaired() {
		return "interval"
	}
	return "baseline"
}

// basis returns the baseline's value of a gate or, in a paired run, the interval of its ratio.
func (r *Report) basis(g Gate) string {
	switch {
	case !r.Check.isPaired():
		return number(g.Baseline)
	case g.Band == nil:
		return absent
	}
	return fmt.Sprintf("%.3f to %.3f", g.Band.Low, g.Band.High)
}

func (r *Report) preflightGateRows() [][]string {
	rows := [][]string{{"gate", "n", "p50", "p99", "limit", "drift", "verdict", "blames"}}
	for _, g := range r.Gates {
		m, n := r.Metrics[g.Metric], absent
		if g.Stat != "" {
			n = strconv.Itoa(m.N)
		}
		rows = append(rows, []string{g.Metric, n, number(m.P50), number(g.Value), number(g.Limit),
			percent(g.DriftPct), cmp.Or(string(g.Result), "n/a"), g.Blames + ": " + g.Stage})
	}
	return rows
}

// metricRows lists the client's own metrics or those that the server reported.
func (r *Report) metricRows(title string, reported bool) [][]string {
	rows := [][]string{{title, "n", "mean", "min", "p50", "p90", "p95", "p99", "max"}}
	if r.Check == Preflight {
		rows[0] = append(rows[0], "drift")
	}
	for _, name := range r.metricNames() {
		fromServer := Define(name).Source == FromServer
		if fromServer != reported || r.Requests.Scheduled == 0 {
			continue
		}
		m := r.Metrics[name]
		row := []string{name, strconv.Itoa(m.N), number(m.Mean), number(m.Min), number(m.P50), number(m.P90), number(m.P95), number(m.P99), number(m.Max)}
		if r.Check == Preflight {
			row = append(row, percent(m.DriftPct))
		}
		rows = append(rows, row)
	}
	return rows
}

// roundRows shows every round or attempt, when there was more than one.
func (r *Report) roundRows() [][]string {
	if len(r.Rounds) < 2 || r.Check == Search {
		return nil
	}
	seen := map[string]bool{}
	for _, round := range r.Rounds {
		for name := range round.Figures {
			seen[name] = true
		}
	}
	// Shorter names first puts prompt lengths in rising order.
	names := slices.SortedFunc(maps.Keys(seen), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	rows := [][]string{slices.Concat([]string{""}, names, []string{"", ""})}
	for _, round := range r.Rounds {
		row := []string{round.Label}
		for _, name := range names {
			cell := absent
			if v, ok := round.Figures[name]; ok {
				cell = number(&v)
			}
			row = append(row, cell)
		}
		rows = append(rows, append(row, string(round.Verdict), round.Note))
	}
	return rows
}

func (r *Report) shardRows() [][]string {
	rows := [][]string{{"shard", "node", "machine", "ok", "failed", "requests/s", "in flight", "late ms", "own drift p99 ms"}}
	for _, s := range r.Shards {
		rows = append(rows, []string{fmt.Sprintf("%d of %d", s.Index, s.Count), s.Node, s.Machine,
			strconv.Itoa(s.Requests.OK), strconv.Itoa(s.Requests.Failed), number(s.RatePerS),
			strconv.Itoa(s.PeakConcurrency), number(&s.LateMS), number(s.DriftP99MS)})
	}
	return rows
}
