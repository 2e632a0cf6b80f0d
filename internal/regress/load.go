package regress

import (
	"math"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
)

// The stages of the gates on throughput, and on objectives.
const (
	ThroughputStage = "throughput"
	ObjectiveStage  = "objective"
)

// Load judges a run under load: by its failures and objectives, and then against its baseline.
type Load struct {
	Settings settings.Gates
	Baseline Baseline
	Merged   bool // it is one round of pooled shards, which cannot be repeated
}

// Judge is a Judge. Objectives are held on all rounds together, and a miss is final, so
// that more rounds cannot wash it out.
func (j Load) Judge(rounds []metrics.LoadRound, last bool) Decision {
	objectives := judgeObjectives(rounds[len(rounds)-1].Pooled, j.Settings.Serving)
	if objectives.Verdict == report.Fail {
		objectives.Advise(remark.Rerun("see each request in requests.jsonl; lower the load or fix the server, and then"))
		return objectives
	}
	var d Decision
	if j.Baseline.File == nil {
		d = j.Baseline.decideWithoutFile()
	} else {
		d = j.judgeTrends(rounds, last)
	}
	if d.Verdict == report.Info && j.Settings.Serving.SLO != (config.SLO{}) {
		d.Verdict = report.Pass
		d.Notes = append(d.Notes, d.Reasons...)
		d.Reasons = nil
	}
	d.Gates = append(objectives.Gates, d.Gates...)
	return d
}

// judgeTrends compares rounds with the baseline, in every figure that the baseline has.
func (j Load) judgeTrends(rounds []metrics.LoadRound, last bool) Decision {
	var gates []report.Gate
	var trends []Trend
	for _, d := range report.Catalog() {
		for _, series := range d.Stored {
			history := j.Baseline.File.History(series.Name)
			if len(history[0]) == 0 {
				continue
			}
			trend := j.trend(d, history)
			trend.Rounds = valuesOf(rounds, series.Name)
			trends = append(trends, trend)
			gates = append(gates, loadGate(d, series.Stat))
		}
	}
	outcome, figures := j.applyRule(trends, last)
	for i, f := range figures {
		gates[i] = f.with(gates[i])
	}
	return decideAgainstBaseline(outcome, gates)
}

func (j Load) applyRule(trends []Trend, last bool) (Outcome, []Figure) {
	if j.Merged {
		return Single(trends)
	}
	outcome, figures := Rounds(trends, false)
	if !last {
		return outcome, figures
	}
	for i := range trends {
		if outcome == Pass {
			trends[i].Allowed = j.Settings.Serving.MaxRounds
		}
	}
	return Rounds(trends, true)
}

func loadGate(d report.Definition, stat string) report.Gate {
	g := report.Gate{Metric: d.Name, Stat: stat, Unit: d.Unit, Stage: "under load"}
	if d.HigherIsBetter {
		g.Stage = ThroughputStage
	}
	return g
}

// valuesOf gives NaN for a round that lacks the figure.
func valuesOf(rounds []metrics.LoadRound, series string) (values []float64) {
	for _, round := range rounds {
		v, ok := round.Figures[series]
		if !ok {
			v = math.NaN()
		}
		values = append(values, v)
	}
	return values
}

// trend returns a figure's limits and stored rounds.
func (j Load) trend(d report.Definition, history []baseline.Rounds) Trend {
	t := Trend{HigherIsBetter: d.HigherIsBetter}
	t.LimitPct, t.Floor = LoadLimit(j.Settings, d)
	for _, rounds := range history {
		var values []float64
		for _, round := range rounds {
			values = append(values, round[0])
		}
		if values != nil {
			t.Stored = append(t.Stored, values)
		}
	}
	return t
}

// SeriesNames returns the series that a golden file must hold.
func (j Load) SeriesNames() (names []string) {
	throughput := report.TotalOutputTokensPerS
	if f := j.Baseline.File; f != nil && f.Runs[0].Series[report.Define(report.TotalRequestsPerS).Stored[0].Name] != nil {
		throughput = report.TotalRequestsPerS
	}
	for _, figure := range []string{report.MetricTTFT, throughput} {
		for _, series := range report.Define(figure).Stored {
			names = append(names, series.Name)
		}
	}
	return names
}

// Series returns rounds as a golden file keeps them.
func (Load) Series(rounds []metrics.LoadRound) map[string]baseline.Rounds {
	series := map[string]baseline.Rounds{}
	for _, round := range rounds {
		for name, v := range round.Figures {
			series[name] = append(series[name], []float64{v})
		}
	}
	return series
}

// Improved returns the rounds of a lasting improvement in a stored series, if it has one.
func (j Load) Improved(name string, history []baseline.Rounds) (rounds baseline.Rounds) {
	for _, d := range report.Catalog() {
		for _, series := range d.Stored {
			if series.Name != name {
				continue
			}
			for _, v := range j.trend(d, history).Improved() {
				rounds = append(rounds, []float64{v})
			}
		}
	}
	return rounds
}
