package baseline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// Levels returns what f holds later runs to: the median of each gated figure, by a name such as "ttft_ms/256 p50".
func (f *File) Levels() map[string]float64 {
	levels := map[string]float64{}
	for name := range f.Runs[0].Series {
		key := figure.Parse(name)
		if key.Group.By == figure.ByLength { // its rounds hold every sample
			key.Stat = "p50"
		}
		statistics, gated := figure.Gated[key.Metric]
		if gated && (key.Stat == "" || slices.Contains(statistics, key.Stat)) {
			levels[key.String()] = stats.Of(slices.Concat(f.History(name)[0]...)).Percentile(50)
		}
	}
	return levels
}

// Commit returns the revision that set the level of f: the anchor's, or that of a lasting improvement.
func (f *File) Commit() string {
	if len(f.Improved) == 0 {
		return f.Runs[0].Commit
	}
	return cmp.Or(f.ImprovedCommit, f.Runs[len(f.Runs)-1].Commit)
}

// summarize returns the lines that a file opens with. They change only when its level does.
func (f *File) summarize() []string {
	anchor := f.Runs[0]
	lines := []string{
		strings.Join(slices.DeleteFunc([]string{f.Check, f.Workload[Scenario], f.Model, f.Machine}, func(s string) bool { return s == "" }), ", "),
		fmt.Sprintf("recorded on %s at revision %s", anchor.RecordedAt.UTC().Format(time.DateOnly), cmp.Or(anchor.Commit, "unknown")),
	}
	if anchor.Reason != "" {
		lines = append(lines, "reason: "+anchor.Reason)
	}
	if len(f.Improved) > 0 {
		lines = append(lines, "improved at revision "+cmp.Or(f.Commit(), "unknown"))
	}
	levels := f.Levels()
	byLength := func(a, b string) int {
		return cmp.Or(figure.Parse(a).Group.Number()-figure.Parse(b).Group.Number(), cmp.Compare(a, b))
	}
	for _, name := range slices.SortedFunc(maps.Keys(levels), byLength) {
		if key := figure.Parse(name); key.Stat != "p90" && !strings.HasSuffix(name, "_fraction") {
			lines = append(lines, name+": "+stats.Short(levels[name]))
		}
	}
	return lines
}
