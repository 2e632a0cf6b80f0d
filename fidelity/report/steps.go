package report

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/table"
)

// These name figures of a step: its number, its load, the seconds of its window, and the requests that were due in that.
const (
	StepNumber   = "step"
	StepLoad     = "load"
	StepWindow   = "window_s"
	StepRequests = "requests"
)

// FromEmpty is the Stat of the gate on a search whose steps had no fill, as those of an older baseline.
const FromEmpty = "from-empty"

// ObjectiveStage is the Stage of a gate on an objective.
const ObjectiveStage = "objective"

var stepUserSpeed = figure.Key{Metric: MetricTokensPerSPerUser, Stat: "p50"}

// stepKeys are the figures in a table of loads, in order. Those of objectives follow.
var stepKeys = []figure.Key{
	{Metric: TotalRequestsPerS}, {Metric: TotalOutputTokensPerS}, stepUserSpeed,
	{Metric: MetricTTFT, Stat: "p50"}, {Metric: MetricTTFT, Stat: "p99"}, {Metric: MetricTPOT, Stat: "p50"},
	{Metric: MetricE2E, Stat: "p50"}, {Metric: MetricServerWaiting, Stat: "max"},
}

// stepHeadings keep a table of loads narrow.
var stepHeadings = map[string]string{
	TotalRequestsPerS: "served/s", TotalOutputTokensPerS: "tokens/s", stepUserSpeed.String(): "per user", MetricServerWaiting + " max": "waiting max",
	TotalServerStartS: "start s",
}

// StepFigures returns what the table of a search or a sweep shows of one load.
func StepFigures(metrics map[string]Metric, totals Totals, gates []Gate) map[string]float64 {
	figures := map[string]float64{}
	for _, key := range stepKeys {
		if v := Define(key.Metric).Value(metrics, totals, key.Stat); v != nil {
			figures[key.String()] = *v
		}
	}
	maps.Copy(figures, gateFigures(objectivesIn(gates)))
	return figures
}

func gateFigures(gates []Gate) map[string]float64 {
	figures := map[string]float64{}
	for _, g := range gates {
		if g.Value != nil {
			figures[g.Label()] = *g.Value
		}
	}
	return figures
}

func objectivesIn(gates []Gate) []Gate {
	return slices.DeleteFunc(slices.Clone(gates), func(g Gate) bool { return g.Stage != ObjectiveStage || g.Limit == nil || g.key().Group.IsNamed() })
}

func (r Round) figure(name string) *float64 {
	if v, ok := r.Figures[name]; ok {
		return &v
	}
	return nil
}

// steps are rows with the same figures: the rounds of a run, the loads of a search or the runs of a sweep.
type steps struct {
	heading    string // of the column that names them
	rows       []Round
	figures    []string          // those to show, in order
	headings   map[string]string // of those that do not go by their names
	axis       string            // what their load is
	objectives []Gate
}

func (s steps) table() *table.Table {
	headings := []string{s.heading, table.Verdict}
	for _, name := range s.figures {
		headings = append(headings, cmp.Or(s.headings[name], name))
	}
	t := table.New(append(headings, "")...)
	for _, row := range s.rows {
		cells := []string{row.Label, string(row.Verdict)}
		for _, name := range s.figures {
			cells = append(cells, table.Number(row.figure(name)))
		}
		t.Add(append(cells, row.Note)...)
	}
	return t
}

// rounds returns the rounds or attempts of r, if there was more than one. A search has searchSteps instead.
func (r *Report) rounds() steps {
	if len(r.Rounds) < 2 || r.isSearch() {
		return steps{}
	}
	all := map[string]float64{}
	for _, round := range r.Rounds {
		maps.Copy(all, round.Figures)
	}
	return steps{rows: r.Rounds, figures: slices.SortedFunc(maps.Keys(all), compareFigures)}
}

// loadSteps returns steps with no rows yet, for loads that are held to the objectives among gates.
func loadSteps(heading string, gates []Gate) steps {
	s := steps{heading: heading, headings: stepHeadings, objectives: objectivesIn(gates)}
	for _, key := range stepKeys {
		s.figures = append(s.figures, key.String())
	}
	s.show(s.objectives)
	return s
}

// show adds a column for each of gates that has none.
func (s *steps) show(gates []Gate) {
	for _, g := range gates {
		if !slices.Contains(s.figures, g.Label()) {
			s.figures = append(s.figures, g.Label())
		}
	}
}

// searchSteps returns the loads of a search, lowest first.
func (r *Report) searchSteps() steps {
	if !r.isSearch() {
		return steps{}
	}
	s := loadSteps("step", r.Gates)
	s.axis = cmp.Or(r.loadFound().loadUnit(), StepLoad)
	s.rows = slices.SortedStableFunc(slices.Values(r.Rounds), func(a, b Round) int { return cmp.Compare(a.Figures[StepLoad], b.Figures[StepLoad]) })
	return s
}

// SweepTable returns the table of the runs of a sweep. Runs under load show what a search shows of a step,
// and others their first few gates. It is empty for no runs.
func SweepTable(runs []*Report) string { return sweepSteps(runs).table().Text(nil) }

func sweepSteps(runs []*Report) steps {
	const mostGates = 5
	runs = slices.Clone(runs)
	SortSweep(runs)
	s := steps{heading: "sweep"}
	// A report that was put together by hand may name no check.
	underLoad := len(runs) > 0 && (runs[0].isOfOneLoad() || runs[0].Check.Traits().Test == "")
	if underLoad {
		s = loadSteps(s.heading, runs[0].Gates)
	}
	for _, r := range runs {
		row := Round{Label: r.Name, Verdict: r.Verdict, Note: r.abortNote(), Figures: StepFigures(r.Metrics, r.Totals, r.Gates)}
		if !underLoad {
			row.Figures = gateFigures(r.Gates)
			s.show(r.gatesWhere(func(g Gate) bool { return g.Value != nil }))
			s.figures = firstOf(s.figures, mostGates)
		}
		if last := r.lastSwept(); last.number() != nil {
			s.axis = last.Setting
			row.Figures[StepLoad] = *last.number()
		}
		s.rows = append(s.rows, row)
	}
	return s
}

// lastSwept returns the setting that changes fastest in r's sweep, or nothing.
func (r *Report) lastSwept() Swept {
	if len(r.Sweep) == 0 {
		return Swept{}
	}
	return r.Sweep[len(r.Sweep)-1]
}

// number returns the value, if it is a number.
func (s Swept) number() *float64 {
	v, err := strconv.ParseFloat(s.Value, 64)
	if err != nil {
		return nil
	}
	return Figure(v)
}

// SortSweep puts the runs of a sweep in the numeric order of their values. Runs with no Sweep go by their names.
func SortSweep(runs []*Report) {
	byValue := func(a, b Swept) int {
		if x, y := a.number(), b.number(); x != nil && y != nil {
			return cmp.Compare(*x, *y)
		}
		return naturalOrder(a.Value, b.Value)
	}
	slices.SortStableFunc(runs, func(a, b *Report) int {
		return cmp.Or(cmp.Compare(a.Subtest, b.Subtest), slices.CompareFunc(a.Sweep, b.Sweep, byValue), naturalOrder(a.Name, b.Name))
	})
}

var numberInName = regexp.MustCompile(`\d+(\.\d+)?`)

// naturalOrder orders names that differ only in their numbers by those.
func naturalOrder(a, b string) int {
	numbers := func(name string) (values []float64) {
		for _, text := range numberInName.FindAllString(name, -1) {
			v, _ := strconv.ParseFloat(text, 64) // digits
			values = append(values, v)
		}
		return values
	}
	return cmp.Or(cmp.Compare(numberInName.ReplaceAllString(a, "0"), numberInName.ReplaceAllString(b, "0")), slices.Compare(numbers(a), numbers(b)), cmp.Compare(a, b))
}
