package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

func (r *Report) gateRows() [][]string {
	if r.Check == Preflight {
		return r.preflightGateRows()
	}
	rows := [][]string{{"gate", "now", r.basisHeading(), "limit", "drift", "catches", "verdict"}}
	for _, g := range r.Gates {
		rows = append(rows, []string{g.Label(), number(g.Value), r.basis(g), number(g.Limit),
			percent(g.DriftPct), g.catches(), cmp.Or(string(g.Result), "n/a")})
	}
	return rows
}

// basisHeading names the column of basis.
func (r *Report) basisHeading() string {
	if r.hasReference() {
		return "interval"
	}
	return "baseline"
}

// basis returns the baseline's value of a gate or, in a paired run, the interval of its ratio.
func (r *Report) basis(g Gate) string {
	switch {
	case !r.hasReference():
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

// statColumns are the statistics of a metric that a table has.
var statColumns = []string{"mean", "min", "p50", "p90", "p95", "p99", "max"}

// metricRows lists the client's own metrics or those that the server reported.
func (r *Report) metricRows(title string, reported bool) [][]string {
	rows := [][]string{append([]string{title, "n"}, statColumns...)}
	if r.Check == Preflight {
		rows[0] = append(rows[0], "drift")
	}
	for _, name := range r.metricNames() {
		fromServer := Define(name).Source == FromServer
		if fromServer != reported || r.Requests.Scheduled == 0 {
			continue
		}
		m := r.Metrics[name]
		row := []string{r.MetricLabel(name), strconv.Itoa(m.N)}
		for _, stat := range statColumns {
			row = append(row, number(m.Stat(stat)))
		}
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

func (r *Report) stageRows() [][]string {
	rows := [][]string{{"stage, estimated", "now ms", r.beforeName() + " ms"}}
	for _, s := range r.Stages {
		rows = append(rows, []string{s.Name, number(&s.MS), number(s.BeforeMS)})
	}
	return rows
}

// beforeName says what the run is compared with.
func (r *Report) beforeName() string {
	if r.hasReference() {
		return "reference"
	}
	return "baseline"
}

// hasReference reports whether r compares two servers. A comparison of such runs has a baseline instead.
func (r *Report) hasReference() bool {
	return r.Check.Traits().Paired && (r.Baseline == nil || !r.Baseline.Found)
}

// catches shows DetectablePct as the change that it is: for a throughput, a fall.
func (g Gate) catches() string {
	const most = 1000
	switch {
	case g.DetectablePct == nil:
		return absent
	case Define(g.Metric).HigherIsBetter:
		return percent(new(-*g.DetectablePct))
	case *g.DetectablePct > most:
		return fmt.Sprintf(">%d%%", most)
	}
	return percent(g.DetectablePct)
}
