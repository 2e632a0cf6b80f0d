package report

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/escape"
)

// StepLoad names the load among the figures of a step.
const StepLoad = "load"

// ObjectiveStage is the Stage of a gate on an objective.
const ObjectiveStage = "objective"

// The figures of a step that the curves need.
const (
	stepUserSpeed = MetricTokensPerSPerUser + " p50"
	stepTTFT      = MetricTTFT + " p50"
	stepE2E       = MetricE2E + " p50"
)

// stepColumns are in the table of steps, in order, where a step has them. The figures of objectives follow.
var stepColumns = []string{
	TotalRequestsPerS, TotalOutputTokensPerS, stepUserSpeed, stepTTFT, MetricTTFT + " p99", MetricTPOT + " p50", stepE2E, MetricServerWaiting + " max",
}

// StepFigures returns what the table of a search or a sweep shows of one load.
func StepFigures(metrics map[string]Metric, totals Totals, gates []Gate) map[string]float64 {
	figures := map[string]float64{}
	for _, label := range stepColumns {
		name, stat, _ := strings.Cut(label, " ")
		if v := Define(name).Value(metrics, totals, stat); v != nil {
			figures[label] = *v
		}
	}
	for _, g := range objectivesIn(gates) {
		if g.Value != nil {
			figures[g.Label()] = *g.Value
		}
	}
	return figures
}

func objectivesIn(gates []Gate) []Gate {
	return slices.DeleteFunc(slices.Clone(gates), func(g Gate) bool { return g.Stage != ObjectiveStage || g.Limit == nil })
}

// steps are the loads of a search or the runs of a sweep, in numeric order.
type steps struct {
	heading    string // of the column that names them
	axis       string // what their load is; empty if they have none
	rows       []Round
	objectives []Gate
}

// found returns the gate on the result of a search of either kind, if r is one.
func (r *Report) found() (Gate, bool) {
	i := slices.IndexFunc(r.Gates, func(g Gate) bool {
		return slices.Contains([]string{TotalCapacity, TotalMaxRatePerS, TotalMaxConcurrency, TotalMaxTraceSpeed}, g.Metric)
	})
	if i < 0 {
		return Gate{}, false
	}
	return r.Gates[i], true
}

// unitOfLoad says in words what the result of a search counts.
func unitOfLoad(metric string) string {
	return map[string]string{TotalCapacity: "streams", TotalMaxRatePerS: "requests/s", TotalMaxConcurrency: "users", TotalMaxTraceSpeed: "times the recorded speed"}[metric]
}

func (r *Report) searchSteps() steps {
	result, _ := r.found()
	rows := slices.Clone(r.Rounds)
	slices.SortStableFunc(rows, func(a, b Round) int { return cmp.Compare(a.Figures[StepLoad], b.Figures[StepLoad]) })
	return steps{"step", cmp.Or(unitOfLoad(result.Metric), StepLoad), rows, objectivesIn(r.Gates)}
}

var numberInName = regexp.MustCompile(`\d+(\.\d+)?`)

// SortSweep puts the runs of a sweep in the numeric order of their values.
func SortSweep(runs []*Report) {
	slices.SortStableFunc(runs, func(a, b *Report) int { return compareNames(a.Name, b.Name) })
}

// compareNames orders names that differ only in their numbers by those.
func compareNames(a, b string) int {
	numbers := func(name string) (values []float64) {
		for _, text := range numberInName.FindAllString(name, -1) {
			v, _ := strconv.ParseFloat(text, 64) // digits
			values = append(values, v)
		}
		return values
	}
	return cmp.Or(cmp.Compare(numberInName.ReplaceAllString(a, "0"), numberInName.ReplaceAllString(b, "0")), slices.Compare(numbers(a), numbers(b)), cmp.Compare(a, b))
}

// sweptValue splits a name such as TestServing/serving.rate=5 at its last value, if that is a number.
func sweptValue(name string) (series string, value float64, ok bool) {
	at := strings.LastIndex(name, "=")
	value, err := strconv.ParseFloat(name[at+1:], 64)
	return name[:max(at, 0)], value, at > 0 && err == nil && Figure(value) != nil
}

func sweepSteps(runs []*Report) steps {
	runs = slices.Clone(runs)
	SortSweep(runs)
	s := steps{heading: "sweep", objectives: objectivesIn(runs[0].Gates)}
	for _, r := range runs {
		row := Round{Label: r.Name, Verdict: r.Verdict, Figures: StepFigures(r.Metrics, r.Totals, r.Gates)}
		if series, value, ok := sweptValue(r.Name); ok {
			s.axis = series[strings.LastIndex(series, "/")+1:]
			row.Figures[StepLoad] = value
		}
		s.rows = append(s.rows, row)
	}
	return s
}

// SweepTable returns the table of the runs of a sweep of the gate under load, of which there is at least one.
func SweepTable(runs []*Report) string { return escape.Table(sweepSteps(runs).table()) }

func (s steps) table() [][]string {
	columns := slices.Clone(stepColumns)
	for _, g := range s.objectives {
		if !slices.Contains(columns, g.Label()) {
			columns = append(columns, g.Label())
		}
	}
	columns = slices.DeleteFunc(columns, func(label string) bool {
		return !slices.ContainsFunc(s.rows, func(row Round) bool { _, ok := row.Figures[label]; return ok })
	})
	shorten := strings.NewReplacer(TotalRequestsPerS, "served/s", TotalOutputTokensPerS, "tokens/s", stepUserSpeed, "per user", "server_", "")
	rows := [][]string{{s.heading, "verdict"}}
	for _, label := range columns {
		rows[0] = append(rows[0], shorten.Replace(label))
	}
	rows[0] = append(rows[0], "")
	for _, step := range s.rows {
		row := []string{step.Label, string(step.Verdict)}
		for _, label := range columns {
			cell := absent
			if v, ok := step.Figures[label]; ok {
				cell = number(&v)
			}
			row = append(row, cell)
		}
		rows = append(rows, append(row, step.Note))
	}
	return rows
}
