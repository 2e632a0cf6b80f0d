package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func (t Terminal) writeBrief(b *strings.Builder, r *Report) {
	writeIndented(b, r.briefLines())
	tables := [][][]string{r.briefGateRows()}
	switch {
	case r.Check == Search:
		tables = append(tables, r.searchSteps().table())
	case r.Check == Preflight, r.Check == Capacity:
		tables = append(tables, r.roundRows())
	case len(r.Shards) > 1:
		tables = append(tables, r.shardRows())
	}
	for _, rows := range tables {
		if len(rows) > 1 {
			b.WriteString(t.table(rows))
		}
	}
	notes := slices.DeleteFunc(slices.Clone(r.Notes), func(note string) bool { return slices.Contains(r.Routine, note) })
	writeRemarks(b, r, notes, r.firstReasons())
}

// firstReasons leaves out most of many reasons, which are rows of the gates too.
func (r *Report) firstReasons() []string {
	const shown = 3
	gated := func(reason string) bool {
		return slices.ContainsFunc(r.Gates, func(g Gate) bool { return strings.Contains(reason, g.Label()) })
	}
	if len(r.Reasons) <= shown+1 {
		return r.Reasons
	}
	reasons := slices.Concat(r.Reasons[:shown], slices.DeleteFunc(slices.Clone(r.Reasons[shown:]), gated))
	if more := len(r.Reasons) - len(reasons); more > 0 {
		reasons = append(reasons, fmt.Sprintf("the table has %d more", more))
	}
	return reasons
}

func (r *Report) briefLines() (lines []string) {
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, fmt.Sprintf("%-8s %s", label+":", text))
		}
	}
	add("server", r.subject())
	if r.Requests.Scheduled == 0 {
		return lines
	}
	add("sent", r.requestCounts()+r.loadReached())
	if r.Check.Traits().UnderLoad && r.Requests.OK > 0 {
		add("latency", r.latencies())
		add("by turn", r.byTurn())
		add("served", r.throughput(rounded))
	} else if !slices.ContainsFunc(r.Gates, func(g Gate) bool { return g.Stat != "" }) {
		add("latency", r.latencies())
	}
	add("cache", r.cacheLine())
	add("metrics", r.serverLine())
	if r.Check != Preflight && r.Check != Capacity { // whose gates say it
		add("harness", r.harnessLine())
	}
	return lines
}

// subject says what was measured, and against what.
func (r *Report) subject() string {
	line := r.Server
	if r.Server != "" && r.Commit != "" {
		line += "; revision " + r.Commit
	}
	if base := r.Baseline; base != nil && base.Found {
		line += "; baseline "
		if base.Commit != "" {
			line += "of " + base.Commit + ", "
		}
		line += roughAge(r.Time.Sub(base.RecordedAt)) + " old"
	}
	return line
}

func (r *Report) loadReached() string {
	t := r.Totals
	if t.MeanConcurrency == nil {
		return ""
	}
	line := fmt.Sprintf("; up to %d in flight", t.PeakConcurrency)
	if underRate := r.Metrics[MetricSlotWait].N > 0; underRate && t.RatePerS != nil {
		line += ", " + rounded(t.RatePerS) + " offered a second"
	}
	return line
}

// byTurn gives the median TTFT of each turn of a conversation.
func (r *Report) byTurn() string {
	var medians []string
	for _, name := range r.metricNames() {
		if strings.HasPrefix(name, MetricTTFT+"/"+turnPrefix) {
			medians = append(medians, rounded(r.Metrics[name].P50))
		}
	}
	if medians == nil {
		return ""
	}
	return "median TTFT " + strings.Join(medians, ", ") + " ms"
}

// latencies gives the median and the tail of what a user waits for.
func (r *Report) latencies() string {
	var parts []string
	for _, name := range r.keyLatencies() {
		m, tail := r.Metrics[name], "p99"
		if !r.Check.Traits().UnderLoad {
			tail = "p90" // of so few samples, p99 is the slowest
		}
		parts = append(parts, fmt.Sprintf("%s %s ms (%s %s)", plainName(name), rounded(m.P50), tail, rounded(m.Stat(tail))))
	}
	if factor := r.Metrics[MetricRealTimeFactor].P50; factor != nil {
		parts = append(parts, "real-time factor "+rounded(factor))
	}
	if parts == nil {
		return ""
	}
	return "median " + strings.Join(parts, ", ")
}

// keyLatencies returns the few of the main metrics that stand for a run.
func (r *Report) keyLatencies() []string {
	const most = 4
	names := slices.DeleteFunc(r.mainMetrics(), func(name string) bool {
		sameAsTPOT := name == MetricITL && r.Metrics[MetricTPOT].N > 0
		return sameAsTPOT || strings.HasPrefix(name, MetricReferenceTTFT) || strings.Contains(name, "/"+turnPrefix)
	})
	if len(names) > most {
		names = append(names[:most-1], names[len(names)-1])
	}
	return names
}

func (g Gate) isGoodCacheEvidence() bool {
	return g.Result == Pass && strings.HasPrefix(g.Metric, GateCachedTokens+"/")
}

// cacheLine stands for the gates that found the cache to serve a warm prompt, or not to serve a cold one.
func (r *Report) cacheLine() string {
	var parts []string
	for _, g := range r.Gates {
		if g.isGoodCacheEvidence() {
			parts = append(parts, g.Metric+" "+number(g.Value))
		}
	}
	if parts == nil {
		return ""
	}
	return "as expected; " + strings.Join(parts, ", ")
}

// harnessLine leaves the stages of a late harness to its warnings.
func (r *Report) harnessLine() string {
	m := r.Metrics[MetricReadyToSend]
	if m.N == 0 {
		return ""
	}
	line := fmt.Sprintf("requests left %s ms after they were due, at p99", rounded(m.P99))
	if waits := r.Metrics[MetricSlotWait].Max; waits != nil && *waits > 0 {
		line += ", with any wait for a slot"
	}
	return fmt.Sprintf("%s; %s clock", line, r.Clock)
}

// briefGateRows has figures with their units, and no row or column that is empty.
func (r *Report) briefGateRows() [][]string {
	rows := [][]string{{"gate", "now", r.basisHeading(), "limit", "drift", "catches", "verdict", "blames"}}
	for _, g := range r.Gates {
		if g.Result == "" || g.isGoodCacheEvidence() {
			continue
		}
		basis, catches, blames := inUnit(g.Baseline, g.Unit), absent, absent
		if g.Result != Fail { // which has caught one
			catches = g.catches()
		}
		if r.hasReference() {
			basis = r.basis(g)
		}
		if r.Check == Preflight && g.Result != Pass {
			blames = g.Blames + ": " + g.Stage
		}
		rows = append(rows, []string{g.Label(), inUnit(g.Value, g.Unit), basis, inUnit(g.Limit, g.Unit),
			percent(g.DriftPct), catches, string(g.Result), blames})
	}
	return withoutEmptyColumns(rows)
}

func withoutEmptyColumns(rows [][]string) [][]string {
	for col := len(rows[0]) - 1; col > 0; col-- {
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[col] != absent }) {
			continue
		}
		for i := range rows {
			rows[i] = slices.Delete(rows[i], col, col+1)
		}
	}
	return rows
}

// plainName is a metric's name in a sentence, such as "TTFT/256".
func plainName(metric string) string {
	base, suffix, _ := strings.Cut(metric, "/")
	name := cmp.Or(map[string]string{MetricTTFT: "TTFT", MetricTPOT: "TPOT", MetricITL: "ITL", MetricE2E: "end to end"}[base], shortName(base))
	if suffix == "" {
		return name
	}
	return name + "/" + suffix
}

// headline returns the few figures that stand for r in a list of runs.
func (r *Report) headline() string {
	if result, _ := r.found(); result.Value != nil {
		return number(result.Value) + " " + unitOfLoad(result.Metric)
	}
	const most = 3
	var parts []string
	for _, name := range r.keyLatencies() {
		parts = append(parts, fmt.Sprintf("%s %s ms", plainName(name), rounded(r.Metrics[name].Stat(r.mainStat()))))
	}
	if len(parts) == 0 {
		return "nothing measured"
	}
	line := r.mainStat() + " " + strings.Join(parts[:min(len(parts), most)], ", ")
	if r.Check == Preflight && len(r.Rounds) > 1 {
		line += fmt.Sprintf("; after %d attempts", len(r.Rounds))
	}
	switch t := r.Totals; {
	case !r.Check.Traits().UnderLoad:
	case t.OutputTokensPerS != nil:
		line += "; " + rounded(t.OutputTokensPerS) + " tokens/s"
	case t.RequestsPerS != nil:
		line += "; " + rounded(t.RequestsPerS) + " requests/s"
	}
	return line
}
