package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/table"
)

// Label names the gate in a table, such as "ttft_ms/256 p50".
func (g Gate) Label() string {
	label := strings.TrimSpace(g.Metric + " " + g.Stat)
	if g.Unit == "ratio" {
		label += " ratio"
	}
	return label
}

func (g Gate) key() figure.Key {
	key := figure.Parse(g.Metric)
	key.Stat = g.Stat
	return key
}

func (r *Report) gatesWhere(keep func(Gate) bool) []Gate {
	return slices.DeleteFunc(slices.Clone(r.Gates), func(g Gate) bool { return !keep(g) })
}

// gateTable has a row for each of gates, whose figures go through show with their unit.
func (r *Report) gateTable(gates []Gate, show func(v *float64, unit string) string) *table.Table {
	return r.titledGateTable("gate", gates, show)
}

func (r *Report) titledGateTable(title string, gates []Gate, show func(v *float64, unit string) string) *table.Table {
	t := table.New(title, "now", r.beforeName(), "limit", "drift", "interval", "catches", table.Verdict, "blames", "")
	for _, g := range gates {
		g = g.inOwnUnit()
		blames, remark := table.Absent, ""
		if r.isPreflight() && g.Blames != "" {
			blames = g.Blames + ": " + g.Stage
		}
		if g.Improved {
			remark = "improved"
		}
		t.Add(g.Label(), show(g.Value, g.Unit), show(g.Baseline, g.Unit), show(g.Limit, g.Unit),
			g.change(g.DriftPct), g.interval(), g.catches(), cmp.Or(string(g.Result), "n/a"), blames, remark)
	}
	return t
}

// settledTable has the gates of the paired check that decided r, if one did. Its first heading says so.
func (r *Report) settledTable(show func(v *float64, unit string) string) *table.Table {
	if r.SettledBy == nil {
		return r.gateTable(nil, show)
	}
	return r.SettledBy.titledGateTable("paired gate, which decides", r.SettledBy.briefGates(), show)
}

// inOwnUnit returns a paired gate with the figures of its two sides in place of their ratio, and any other as it is.
func (g Gate) inOwnUnit() Gate {
	if g.Sides == nil {
		return g
	}
	g.Value, g.Baseline, g.Unit = &g.Sides.Candidate, &g.Sides.Reference, g.Sides.Unit
	if g.Limit != nil {
		g.Limit = Figure(*g.Limit * g.Sides.Reference)
	}
	return g
}

// change shows DriftPct, or an end of its interval.
func (g Gate) change(pct *float64) string {
	if pct != nil && g.isOfRareWaits() {
		return fmt.Sprintf("%+.1f points", *pct)
	}
	return table.Percent(pct)
}

func (g Gate) isOfRareWaits() bool {
	return g.Metric == TotalSlowFraction || g.Metric == TotalLongGapFraction
}

func (g Gate) interval() string {
	if g.LowPct == nil || g.HighPct == nil {
		return table.Absent
	}
	return strings.TrimSuffix(g.change(g.LowPct), " points") + " to " + strings.TrimSuffix(g.change(g.HighPct), " points")
}

// slowestTable lists so many of the slowest requests.
func (r *Report) slowestTable(most int) *table.Table {
	t := table.New("slowest requests, X-Request-Id", "sent at, UTC", "round", "tokens", "TTFT ms", "longest gap ms", "end to end ms", "host stalled ms")
	nonzero := func(v float64) string {
		if v == 0 {
			return table.Absent
		}
		return table.Number(&v)
	}
	for _, q := range firstOf(r.Slowest, most) {
		if r.Metrics[MetricE2E].N > 0 && r.Metrics[MetricTTFT].N == 0 { // its answer came whole
			q.TTFT = 0
		}
		t.Add(cmp.Or(q.RequestID, "not known"), q.SentAt.UTC().Format("15:04:05.000"), strconv.Itoa(q.Round), nonzero(float64(q.Length)),
			nonzero(q.TTFT), nonzero(q.LongestGap), table.Number(&q.E2E), nonzero(q.HostStall))
	}
	return t
}

// exactInUnit is inUnit with one more digit.
func exactInUnit(v *float64, unit string) string {
	if v == nil || slices.Contains([]string{"", "count", "fraction", "ratio"}, unit) {
		return inUnit(v, unit)
	}
	return table.Number(v) + " " + strings.TrimPrefix(unit, "max-")
}

// inUnit shows a rounded figure in one of the units of a Gate.
func inUnit(v *float64, unit string) string {
	switch {
	case v == nil, unit == "count", unit == "":
		return table.Number(v)
	case unit == "fraction":
		return fmt.Sprintf("%.3g%%", 100**v)
	case unit == "ratio":
		return fmt.Sprintf("%.3f", *v)
	}
	return table.Rounded(v) + " " + strings.TrimPrefix(unit, "max-")
}

// catches shows DetectablePct as the change that it is: for a throughput, a fall.
func (g Gate) catches() string {
	const most = 1000
	switch {
	case g.DetectablePct == nil:
		return table.Absent
	case Define(g.Metric).HigherIsBetter:
		return table.Percent(new(-*g.DetectablePct))
	case *g.DetectablePct > most:
		return fmt.Sprintf(">%d%%", most)
	}
	return table.Percent(g.DetectablePct)
}

// statColumns are the statistics of a metric that a table has.
var statColumns = []string{"mean", "min", "p50", "p90", "p95", "p99", "max"}

// detailTables returns the tables of metrics, stages, rounds and shards.
func (r *Report) detailTables() []*table.Table {
	own := table.New(slices.Concat([]string{"metric", "n"}, statColumns, []string{"drift"})...)
	reported := table.New(slices.Concat([]string{"reported by the server", "n"}, statColumns, []string{"drift"})...)
	for _, m := range r.metrics() {
		row := slices.Concat([]string{r.MetricLabel(m.name)}, m.cells(table.Number), []string{table.Percent(m.DriftPct)})
		switch {
		case r.Requests.Scheduled == 0:
		case m.Source == FromServer, m.Source == FromGPU:
			reported.Add(row...)
		default:
			own.Add(row...)
		}
	}
	stages := table.New("stage, estimated", "now ms", r.beforeName()+" ms")
	for _, s := range r.Stages {
		stages.Add(s.Name, table.Number(&s.MS), table.Number(s.BeforeMS))
	}
	return []*table.Table{own, reported, stages, r.rounds().table(), r.shardTable()}
}

// cells returns the count of m, and its statColumns.
func (m Metric) cells(show func(*float64) string) []string {
	cells := []string{strconv.Itoa(m.N)}
	for _, stat := range statColumns {
		cells = append(cells, show(m.Stat(stat)))
	}
	return cells
}

// groupTable has a row for each model and each value of a header, up to so many.
func (r *Report) groupTable(most int) *table.Table {
	t := table.New("group", "ok", "failed", "TTFT p50 ms", "TTFT p99 ms", "TPOT p50 ms", "end to end p50 ms", "tokens/s", "cached")
	for _, g := range firstOf(r.Groups, most) {
		name, failed := figure.Group{By: g.By, Value: g.Value}, table.Absent
		if g.Requests.Failed > 0 {
			failed = strconv.Itoa(g.Requests.Failed)
		}
		ttft := r.Metrics[name.Of(MetricTTFT)]
		t.Add(name.String(), strconv.Itoa(g.Requests.OK), failed, table.Rounded(ttft.P50), table.Rounded(ttft.P99), table.Rounded(r.Metrics[name.Of(MetricTPOT)].P50),
			table.Rounded(r.Metrics[name.Of(MetricE2E)].P50), table.Rounded(g.OutputTokensPerS), inUnit(g.CachedFraction, "fraction"))
	}
	if more := len(r.Groups) - most; more > 0 {
		t.Add(fmt.Sprintf("and %d more", more), "", "", "", "", "", "", "", "")
	}
	return t
}

func (r *Report) replicaTable() *table.Table {
	t := table.New("replica's page", "waiting max", "running mean", "KV cache max", "preemptions", "cache hits")
	for _, p := range r.Replicas {
		t.Add(p.Name, table.Rounded(p.MostWaiting), table.Rounded(p.MeanRunning), inUnit(p.MostKVCacheUsed, "fraction"), table.Rounded(p.Preemptions), inUnit(p.CacheHitFraction, "fraction"))
	}
	return t
}

func (r *Report) shardTable() *table.Table {
	t := table.New("shard", "node", "machine", "ok", "failed", "requests/s", "in flight", "late ms", "own drift p99 ms")
	for _, s := range r.Shards {
		t.Add(fmt.Sprintf("%d of %d", s.Index, s.Count), s.Node, s.Machine,
			strconv.Itoa(s.Requests.OK), strconv.Itoa(s.Requests.Failed), table.Number(s.RatePerS),
			strconv.Itoa(s.PeakConcurrency), table.Number(&s.LateMS), table.Number(s.DriftP99MS))
	}
	return t
}

func firstOf[T any](items []T, most int) []T { return items[:min(len(items), most)] }
