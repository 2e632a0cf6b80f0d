package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/mapdiff"
)

// newestRuns returns, of runs that are oldest first, those that no later run of the same test and work has replaced.
func newestRuns(runs []*Report) (newest []*Report) {
	byName := map[string][]*Report{}
	for _, r := range runs {
		byName[r.Name] = append(slices.DeleteFunc(byName[r.Name], r.replaces), r)
	}
	return slices.Concat(slices.Collect(maps.Values(byName))...)
}

// replaces goes by the settings where a run ended before it knew its workload. One whose settings were wrong gives way to any other.
func (r *Report) replaces(older *Report) bool {
	switch {
	case older.IsShard() && len(r.Shards) > 1: // its merge
		return true
	case len(r.Workload) > 0 && len(older.Workload) > 0 && !r.Aborted && !older.Aborted:
		return maps.Equal(r.Conditions(), older.Conditions())
	}
	agree := func(a, b map[string]string, counts func(name string) bool) bool { // an older release lacks some names
		return !slices.ContainsFunc(mapdiff.Keys(a, b), func(name string) bool {
			_, inA := a[name]
			_, inB := b[name]
			return inA && inB && counts(name)
		})
	}
	return older.AbortCause == AbortSetup ||
		agree(r.Settings, older.Settings, r.ShapesWork) && agree(r.Workload, older.Workload, func(string) bool { return true })
}

// workSettings gives the settings that say what work is sent and to which model, but for those that were swept.
func (r *Report) workSettings() string {
	work := maps.Clone(r.Settings)
	maps.DeleteFunc(work, func(name, value string) bool {
		isSwept := slices.ContainsFunc(r.Sweep, func(s Swept) bool { return s.Setting == name || strings.HasPrefix(s.Setting, name+".") })
		return value == "" || isSwept || !r.ShapesWork(name)
	})
	return fmt.Sprint(work)
}

// ShapesWork reports whether a setting can change the requests of r's check.
func (r *Report) ShapesWork(setting string) bool {
	group, _, _ := strings.Cut(setting, ".")
	groups := []string{"model", "extra_body", "max_tokens_field", "warmup", "ttft", "long"}
	if r.Check.Traits().UnderLoad {
		groups = append(groups[:4], "serving", "tts", "stt")
	}
	isALimit := strings.HasSuffix(setting, "_limit_pct") || strings.HasPrefix(setting, "serving.slo.")
	return slices.Contains(groups, group) && !isALimit
}

// whatDiffers tells r from the other runs of its name, by its own side of their conditions. It is empty if there are none.
func (r *Report) whatDiffers(others []*Report) string {
	own := r.Conditions()
	var names []string
	for _, other := range others {
		if other != r && other.Name == r.Name && len(other.Workload) > 0 {
			names = append(names, mapdiff.Keys(own, other.Conditions())...)
		}
	}
	slices.Sort(names)
	var parts []string
	for _, name := range slices.Compact(names) {
		short := strings.TrimSuffix(strings.TrimPrefix(name, "workload ("), ")")
		if value := textVersion.ReplaceAllString(own[name], ""); value != "" && len(r.Workload) > 0 {
			parts = append(parts, short+" "+value)
		}
	}
	return strings.Join(firstOf(parts, 4), ", ")
}
