package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/mapdiff"
	"github.com/tarebench/tare/internal/stats"
)

// refusals returns the reasons why two sides, neither empty, cannot be compared.
// Each kind of fault is named once, with the first run that has it.
func refusals(before, after []*report.Report) []string {
	var causes []string
	seen := map[string]bool{}
	for i, r := range slices.Concat(before, after) {
		side := "BEFORE"
		if i >= len(before) {
			side = "AFTER"
		}
		refuse := func(kind, format string, args ...any) {
			if !seen[kind] {
				seen[kind] = true
				causes = append(causes, kind+": "+fmt.Sprintf(format, args...)+" in "+where(side, r))
			}
		}
		first, got := before[0].Conditions(), r.Conditions()
		for _, name := range mapdiff.Keys(first, got) {
			refuse("another "+name, "%q in %s, but %q", first[name], where("BEFORE", before[0]), got[name])
		}
		for _, doubt := range r.Doubts {
			refuse("a run in doubt", "%s,", doubt)
		}
		if r.Check.Traits().FindsLoad {
			continue // a search overloads the mock on purpose
		}
		if p := r.Requests.Pairing; p != nil && (p.Paired < r.Requests.Scheduled || p.Stray > 0 || p.Repeated > 0) {
			refuse("unpaired requests", "%d of %d paired, %d stray and %d repeated", p.Paired, r.Requests.Scheduled, p.Stray, p.Repeated)
		}
		for _, g := range r.Gates {
			if g.Blames == "mock" && g.Value != nil && g.Limit != nil && *g.Value >= *g.Limit {
				refuse("the mock was late", "%s p99 is %s, limit %s,", g.Metric, number(*g.Value), number(*g.Limit))
			}
		}
		if r.Verdict == report.ServerAtCapacity {
			refuse("the mock was late", "the verdict is %s", r.Verdict)
		}
	}
	if len(causes) > 0 {
		return causes
	}
	return unlikeMocks(before, after)
}

// unlikeMocks refuses sides whose mocks both kept their schedule, but one of
// them clearly less well: the harness then had different work to do.
func unlikeMocks(before, after []*report.Report) []string {
	for _, g := range after[0].Gates {
		if g.Blames != "mock" || g.Limit == nil {
			continue
		}
		key := column{g.Metric, g.Stat}
		b, a := values(before, key), values(after, key)
		if min(len(b), len(a)) >= MinRuns && max(gap(b, a), gap(a, b)) > 0 && math.Abs(stats.Median(a)-stats.Median(b)) > *g.Limit/2 {
			return []string{fmt.Sprintf("the mock kept time differently: %s p99 is %s before and %s after",
				g.Metric, number(stats.Median(b)), number(stats.Median(a)))}
		}
	}
	return nil
}
