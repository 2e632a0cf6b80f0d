package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// A Change is a lasting one in a figure, over the runs of one test.
type Change struct {
	Test     string `json:"test"`
	Scenario string `json:"scenario,omitempty"`
	Metric   string `json:"metric"`
	Stat     string `json:"stat"`
	Kind     string `json:"kind"` // ChangeStep, ChangeCreep or ChangeNewest

	LastGood  string  `json:"last_good"` // the revisions on both sides of it
	FirstBad  string  `json:"first_bad"` // of a creep, the first with all of it
	ChangePct float64 `json:"change_pct"`
	Improved  bool    `json:"improved,omitempty"` // it is for the better, so the later revision is the good one

	// Earliest and Latest are the runs between which it lies even if noise has misplaced it.
	Earliest, Latest *Report `json:"-"`

	from, to int // places in its Track
}

// The kinds of a Change.
const (
	ChangeStep   = "step"
	ChangeCreep  = "creep"
	ChangeNewest = "newest" // the last runs are far worse, and too few to tell that from noise
)

// A Track is the runs of one test that can be compared, in the order of their commits or else of time.
type Track struct {
	Runs     []*Report
	ByCommit bool
	Changes  []Change // oldest first

	points  [][]*Report // runs of one revision at one sitting share their noise, and count as one
	figures []figure.Key
	values  map[*Report]map[figure.Key]float64
}

const (
	trackPoints = 200       // the newest, which are all that is looked at
	sitting     = time.Hour // within which runs of one revision are one point

	// falseChance is that of any change in an unchanged server, for normal noise. Real noise has longer tails.
	falseChance = 0.01
)

// Tracks finds the changes in some runs. It leaves out those that are no sample: aborted, in doubt, or a shard's part.
func Tracks(runs []*Report) (tracks []*Track) {
	byKey := map[string]*Track{}
	for _, r := range byTime(runs) {
		key := r.trackKey()
		values := r.trackedFigures()
		if r.Aborted || r.Doubts != nil || r.IsShard() || len(values) == 0 {
			continue
		}
		if byKey[key] == nil {
			byKey[key] = &Track{values: map[*Report]map[figure.Key]float64{}}
			tracks = append(tracks, byKey[key])
		}
		if !slices.ContainsFunc(byKey[key].Runs, r.Repeats) {
			byKey[key].Runs = append(byKey[key].Runs, r)
			byKey[key].values[r] = values
		}
	}
	figures := 0
	for _, t := range tracks {
		t.arrange()
		figures += len(t.figures)
	}
	for _, t := range tracks {
		for _, key := range t.figures {
			t.addChanges(key, falseChance/float64(figures))
		}
		slices.SortStableFunc(t.Changes, func(a, b Change) int { return a.to - b.to })
	}
	slices.SortStableFunc(tracks, func(a, b *Track) int { return naturalOrder(a.Runs[0].Name, b.Runs[0].Name) })
	return tracks
}

func (r *Report) trackKey() string { return fmt.Sprint(r.Name, r.Conditions(), r.Steady) }

// IsShort reports whether t has too few runs for any step to show.
func (t *Track) IsShort() bool { return len(t.points) < stats.FewestForRamps }

func (t *Track) arrange() {
	t.figures = slices.SortedFunc(maps.Keys(t.values[t.Runs[len(t.Runs)-1]]), func(a, b figure.Key) int {
		return cmp.Or(catalogIndex(a.Metric)-catalogIndex(b.Metric), a.Group.Number()-b.Group.Number(), cmp.Compare(a.Stat, b.Stat))
	})
	t.ByCommit = !slices.ContainsFunc(t.Runs, func(r *Report) bool { return r.Place == 0 })
	if t.ByCommit {
		slices.SortStableFunc(t.Runs, func(a, b *Report) int { return a.Place - b.Place })
	}
	hasRevisions := slices.ContainsFunc(t.Runs, func(r *Report) bool { return r.Commit != t.Runs[0].Commit })
	for _, r := range t.Runs {
		last := len(t.points) - 1
		if last >= 0 && hasRevisions && r.Commit == t.points[last][0].Commit && r.Time.Sub(t.points[last][0].Time) < sitting {
			t.points[last] = append(t.points[last], r)
		} else {
			t.points = append(t.points, []*Report{r})
		}
	}
	t.points = t.points[max(len(t.points)-trackPoints, 0):]
}

// trackedFigures returns the result of a search, or else the throughput, and the median and the tail of the main latencies.
func (r *Report) trackedFigures() map[figure.Key]float64 {
	figures := map[figure.Key]float64{}
	add := func(key figure.Key, v *float64) {
		if v != nil && *v > 0 {
			figures[key] = *v
		}
	}
	if r.Check.Traits().FindsLoad {
		add(r.loadFound().key(), r.loadFound().Value)
		return figures
	}
	statistics := []string{"p50", r.tailStat()}
	if r.isPreflight() {
		statistics = []string{r.mainStat()}
	}
	for _, m := range r.keyLatencies() {
		for _, m.key.Stat = range statistics {
			add(m.key, m.Stat(m.key.Stat))
		}
	}
	if t := r.Totals; r.Check.Traits().UnderLoad && t.OutputTokensPerS != nil {
		add(figure.Key{Metric: TotalOutputTokensPerS}, t.OutputTokensPerS)
	} else if r.Check.Traits().UnderLoad {
		add(figure.Key{Metric: TotalRequestsPerS}, t.RequestsPerS)
	}
	return figures
}

// follow returns a figure at each point that has it, and the places of those points.
func (t *Track) follow(key figure.Key) (values []float64, places []int) {
	for place, point := range t.points {
		var ofRuns []float64
		for _, r := range point {
			if v, has := t.values[r][key]; has {
				ofRuns = append(ofRuns, v)
			}
		}
		if ofRuns != nil {
			values, places = append(values, stats.Median(ofRuns)), append(places, place)
		}
	}
	return values, places
}

func isTail(key figure.Key) bool { return key.Stat != "" && key.Stat != "p50" }

func (t *Track) addChanges(key figure.Key, chance float64) {
	logs, places := t.follow(key)
	for i, v := range logs {
		logs[i] = math.Log(v)
	}
	rule, worse := stats.RampRule{Least: 0.02, Lasts: 2, Chance: chance}, 1.0
	if isTail(key) {
		rule.Least, rule.Lasts = 0.05, 4
	}
	if Define(key.Metric).HigherIsBetter {
		worse = -1
	}
	metric := figure.Key{Metric: key.Metric, Group: key.Group}.String()
	add := func(kind string, r stats.Ramp) {
		at := func(i int) *Report { return t.points[places[i]][0] }
		t.Changes = append(t.Changes, Change{
			Test: at(0).Name, Scenario: at(0).Scenario, Metric: metric, Stat: key.Stat, Kind: kind,
			LastGood: at(r.From).Commit, FirstBad: at(r.To).Commit, ChangePct: stats.Round(100*math.Expm1(r.Size), 4), Improved: worse*r.Size < 0,
			Earliest: at(r.Earliest), Latest: at(r.Latest), from: places[r.From], to: places[r.To],
		})
	}
	level := 0 // where the newest level begins
	for _, r := range stats.Ramps(logs, rule) {
		level = max(level, r.To)
		// A tail is too noisy to tell the shape of a change that its median has too.
		isOfTheMedian := func(c Change) bool {
			return c.Metric == metric && c.Stat == "p50" && c.Kind != ChangeNewest && c.from < places[r.To] && places[r.From] < c.to
		}
		if r.IsStep {
			add(ChangeStep, r)
		} else if !isTail(key) || !slices.ContainsFunc(t.Changes, isOfTheMedian) {
			add(ChangeCreep, r)
		}
	}
	if r, found := newestStep(logs, level, worse); found && !isTail(key) {
		add(ChangeNewest, r)
	}
}

// newestStep finds the last few runs of a series if all are far worse than those before them, back to where its newest level begins.
func newestStep(logs []float64, level int, worse float64) (stats.Ramp, bool) {
	const most, recent, apart, least = 4, 5, 5, 0.05 // new runs; those that give the old level; and deviations from it, and the change, that are suspect
	var best stats.Ramp
	for first := len(logs) - 1; first >= max(len(logs)-most, level+1, 2); first-- {
		before := stats.Median(logs[max(level, first-recent):first])
		size := stats.Median(logs[first:]) - before
		isOld := func(v float64) bool {
			return worse*(v-before) <= max(apart*stats.Noise(logs[:first]), least, worse*size/2)
		}
		if isOld(logs[first-1]) && !slices.ContainsFunc(logs[first:], isOld) && worse*size > worse*best.Size/2 {
			best = stats.Ramp{From: first - 1, To: first, Size: size, Earliest: first - 1, Latest: first}
		}
	}
	return best, best.Size != 0
}
