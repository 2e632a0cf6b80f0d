package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

// The lines that describe a run in words. One with nothing to say is empty.

// wholeLines open report.txt, and close a test on the page.
func (r *Report) wholeLines() []string {
	server := cmp.Or(r.Server, "none")
	if r.ServerVersion != "" {
		server += ", version " + r.ServerVersion
	}
	lines := []string{fmt.Sprintf("server: %s; %s clock; machine %s; revision %s", server, r.Clock, r.Machine, cmp.Or(r.Commit, "unknown"))}
	if r.ReferenceCommit != "" {
		lines[0] += ", against " + r.ReferenceCommit
	}
	lines[0] += r.startTime()
	if line := r.capacity(); line != "" && r.isSearch() {
		lines = append(lines, "capacity: "+line)
	}
	if r.Requests.Scheduled > 0 {
		lines = append(lines, "requests: "+r.requestCounts())
	}
	if t := r.Totals; t.MeanConcurrency != nil {
		lines = append(lines, fmt.Sprintf("load reached: %s requests/s, %d in flight at most and %.1f on average",
			table.Number(t.RatePerS), t.PeakConcurrency, *t.MeanConcurrency))
	}
	if r.servedLoad() {
		lines = append(lines, "throughput: "+r.throughput(table.Number))
	}
	if line := r.serverLine(); line != "" {
		lines = append(lines, "the server's own page: "+line)
	}
	if line := r.gpuLine(); line != "" {
		lines = append(lines, "GPU: "+line)
	}
	for _, line := range []string{r.releaseLine(), r.latenessLine()} {
		if line != "" {
			lines = append(lines, line)
		}
	}
	if h := r.Host; h != nil {
		lines = append(lines, fmt.Sprintf("host: %d stalls (%.0f ms in all, longest %.1f ms), %.0f ms of CPU stolen, %.0f ms throttled",
			h.Stalls, h.StalledMS, h.LongestStallMS, h.StolenMS, h.ThrottledMS))
	}
	if r.hasBaseline() {
		lines = append(lines, fmt.Sprintf("baseline: recorded %s ago at revision %s, rounds: %d, in %s",
			r.baselineAge(), cmp.Or(r.Baseline.Commit, "unknown"), r.Baseline.Rounds, r.Baseline.Path))
	}
	return lines
}

func (r *Report) servedLoad() bool { return r.Check.Traits().UnderLoad && r.Requests.OK > 0 }

// subject says what was measured, and against what.
func (r *Report) subject() string {
	line := r.Server
	if r.Server != "" && r.Commit != "" {
		line += "; revision " + r.Commit
	}
	if r.Server != "" && r.ReferenceCommit != "" {
		line += ", against " + r.ReferenceCommit
	}
	if r.hasBaseline() {
		line += "; baseline "
		if r.Baseline.Commit != "" {
			line += "of " + r.Baseline.Commit + ", "
		}
		line += r.baselineAge() + " old"
	}
	return line + r.startTime()
}

func (r *Report) startTime() string {
	if r.Totals.ServerStartS == nil {
		return ""
	}
	return "; started in " + stats.Short(stats.Round(*r.Totals.ServerStartS, 3)) + " s"
}

func (r *Report) baselineAge() string {
	const day = 24 * time.Hour
	age := r.Time.Sub(r.Baseline.RecordedAt)
	switch {
	case age >= 2*day:
		return fmt.Sprintf("%d days", age/day)
	case age >= 2*time.Hour:
		return fmt.Sprintf("%d hours", age/time.Hour)
	}
	return max(age, 0).Round(time.Second).String()
}

func (r *Report) loadReached() string {
	t := r.Totals
	if t.MeanConcurrency == nil {
		return ""
	}
	line := fmt.Sprintf("; up to %d in flight", t.PeakConcurrency)
	if underRate := r.Metrics[MetricSlotWait].N > 0; underRate && t.RatePerS != nil {
		line += ", " + table.Rounded(t.RatePerS) + " requests/s offered"
	}
	return line
}

func (r *Report) tailStat() string {
	if r.Check.Traits().UnderLoad {
		return "p99"
	}
	return "p90" // of so few samples, p99 is the slowest
}

// latencies gives the median and the tail of what a user waits for.
func (r *Report) latencies() string {
	tail := r.tailStat()
	var parts []string
	for _, m := range r.keyLatencies() {
		parts = append(parts, fmt.Sprintf("%s (%s %s)", m.inWords("p50"), tail, table.Rounded(m.Stat(tail))))
	}
	if factor := r.Metrics[MetricRealTimeFactor].P50; factor != nil {
		parts = append(parts, "real-time factor "+table.Rounded(factor))
	}
	return listed("median %s", parts)
}

// byTurn gives the median TTFT of each turn of a conversation.
func (r *Report) byTurn() string {
	var medians []string
	for _, m := range r.metrics() {
		if m.key.Metric == MetricTTFT && m.key.Group.By == figure.ByTurn {
			medians = append(medians, table.Rounded(m.P50))
		}
	}
	return listed("median TTFT %s ms", medians)
}

func (r *Report) releaseLine() string {
	if ms := r.Metrics[MetricSlotRelease].P50; ms != nil {
		return "a slot is free " + table.Rounded(ms) + " ms after its client has left"
	}
	return ""
}

func (r *Report) sessionLine() string {
	m := r.Metrics[MetricSession]
	if m.N == 0 {
		return ""
	}
	return fmt.Sprintf("median %s ms (p99 %s) without its pauses, of %d sent whole", table.Rounded(m.P50), table.Rounded(m.P99), m.N)
}

func (g Gate) isGoodCacheEvidence() bool {
	return g.Result == Pass && g.key().Metric == GateCachedTokens
}

// cacheLine stands for the gates that found the cache to serve a warm prompt, or not to serve a cold one.
func (r *Report) cacheLine() string {
	var parts []string
	for _, g := range r.gatesWhere(Gate.isGoodCacheEvidence) {
		parts = append(parts, g.Metric+" "+table.Number(g.Value))
	}
	if slices.ContainsFunc(r.Gates, func(g Gate) bool { return g.Result == Fail && g.key().Metric == GateCachedTokens }) {
		return listed("as expected only in %s", parts)
	}
	return listed("as expected; %s", parts)
}

// listed puts parts into a format, if there are any.
func listed(format string, parts []string) string {
	if len(parts) == 0 {
		return ""
	}
	return fmt.Sprintf(format, strings.Join(parts, ", "))
}

// harnessLine leaves the stages of a late harness to its warnings.
func (r *Report) harnessLine() string {
	m := r.Metrics[MetricReadyToSend]
	if m.N == 0 {
		return ""
	}
	line := fmt.Sprintf("requests left %s ms after they were due, at p99", table.Rounded(m.P99))
	if waits := r.Metrics[MetricSlotWait].Max; waits != nil && *waits > 0 {
		line += ", with any wait for a slot"
	}
	return fmt.Sprintf("%s; %s clock", line, r.Clock)
}

func (r *Report) latenessLine() string {
	var effects []string
	for _, f := range r.Moved {
		switch added := table.Rounded(new(f.Value - f.OnTime)); {
		case f.Stat == "":
			effects = append(effects, fmt.Sprintf("cost up to %.0f%% of the throughput", 100*(1-f.Value/f.OnTime)))
		case f.Stalled:
			effects = append(effects, fmt.Sprintf("added up to %s ms to %s %s", added, f.Metric, f.Stat))
		default:
			effects = append(effects, fmt.Sprintf("added %s ms to %s %s", added, f.Metric, f.Stat))
		}
	}
	if effects == nil {
		return ""
	}
	return "tare's own lateness " + strings.Join(effects, ", ")
}

func (r *Report) failureLines() (lines []string) {
	for _, f := range r.Requests.Failures {
		lines = append(lines, fmt.Sprintf("%d × %s, such as: %s", f.Count, f.Cause, f.Example))
	}
	return lines
}

// firstReasons leaves out most of many reasons, which are rows of the gates too.
func (r *Report) firstReasons() []string {
	const shown = 3
	if len(r.Reasons) <= shown+1 {
		return r.Reasons
	}
	ofAGate := func(reason string) bool {
		return slices.ContainsFunc(r.decider().Gates, func(g Gate) bool { return g.Reason == reason })
	}
	reasons := slices.Concat(r.Reasons[:shown], slices.DeleteFunc(slices.Clone(r.Reasons[shown:]), ofAGate))
	if more := len(r.Reasons) - len(reasons); more > 0 {
		reasons = append(reasons, fmt.Sprintf("the table has %d more", more))
	}
	return reasons
}

func (r *Report) requestCounts() string {
	q, t := r.Requests, r.Totals
	line := fmt.Sprintf("%d scheduled, %d ok, %d failed", q.Scheduled, q.OK, q.Failed)
	if q.Cancelled > 0 {
		line += fmt.Sprintf(", %d cancelled", q.Cancelled)
	}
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
	if t.DocumentsPerS != nil {
		line += ", " + show(t.DocumentsPerS) + " documents/s"
	}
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
	if !r.isSearch() { // whose capacity has it
		line += r.cost()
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

func (r *Report) gpuLine() string {
	var parts []string
	add := func(format string, v *float64) {
		if v != nil {
			parts = append(parts, fmt.Sprintf(format, table.Rounded(v)))
		}
	}
	add("%s W on average", r.Metrics[MetricGPUPower].Mean)
	add("%s J for an output token", r.Totals.JoulesPerOutputToken)
	add("at most %s MiB of memory", r.Metrics[MetricGPUMemory].Max)
	add("%s MHz", r.Metrics[MetricGPUClock].Mean)
	return strings.Join(parts, ", ")
}
