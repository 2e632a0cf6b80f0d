package regress

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/stats"
)

// The stages of the gates on throughput, and on objectives.
const (
	ThroughputStage = "throughput"
	ObjectiveStage  = report.ObjectiveStage
)

// Load judges a run under load: by its failures and objectives, and then against its baseline.
type Load struct {
	Limits       LoadLimits
	MaxRounds    int  // to confirm a slowdown
	AskedTokens  int  // of an answer
	WholeAnswers bool // they have no first token
	Baseline     Baseline
	Merged       bool // it is one round of pooled shards, which cannot be repeated
}

// MostRounds returns the most rounds that a run can take.
func (j Load) MostRounds() int {
	switch {
	case j.Baseline.Recording():
		return MostRounds(BaselineRounds)
	case j.Baseline.File != nil:
		return j.MaxRounds
	}
	return 1
}

// Judge is a Judge. Objectives are held on all rounds together, and a miss is final, so
// that more rounds cannot wash it out.
func (j Load) Judge(rounds []metrics.LoadRound, last bool) Decision {
	pooled := rounds[len(rounds)-1].Pooled
	objectives := j.Limits.Objectives(pooled)
	if objectives.Verdict == report.Fail {
		objectives.Advise(mendFailures)
		return objectives
	}
	var d Decision
	if j.Baseline.File == nil {
		d = j.Baseline.decideWithoutFile()
		j.concludeRecording(&d, rounds, last)
	} else {
		d = j.judgeAgainstFile(rounds, last)
	}
	if d.Verdict == report.Info && len(pooled.Objectives) > 0 {
		d.Verdict = report.Pass
		d.Notes = append(d.Notes, d.Reasons...)
		d.Reasons = nil
	}
	d.Gates = append(objectives.Gates, d.Gates...)
	d.Add(objectives.List)
	return d
}

// judgeAgainstFile compares rounds with the baseline, in every figure that the baseline has
// and that still means the same.
func (j Load) judgeAgainstFile(rounds []metrics.LoadRound, last bool) Decision {
	if change, changed := j.workChange(rounds); changed {
		return j.decideOnOtherWork(rounds, change, last)
	}
	chunks, unlike := j.chunkChange(rounds)
	outcome, gates := j.judgeFigures(rounds, last, func(d report.Definition) bool { return !unlike || d.Name != report.MetricITL })
	d := decideAgainstBaseline(outcome, gates, report.PairedServing)
	if stored := j.storedRounds(); stored < BaselineRounds {
		d.Warnf("the baseline has %s, and cannot fail a run until it has %d: store more runs with update", stats.Count(stored, "round"), BaselineRounds)
	}
	if unlike {
		d.Notef("itl_ms is not compared, since %s; gaps compare only between like chunks", chunks)
	}
	if lacking := j.lackingSeries(rounds[0]); len(lacking) > 0 {
		d.Notef("the baseline has no %s, and gains them at its next passing update", strings.Join(lacking, ", "))
		// A new figure needs as many rounds as a new baseline, to show its noise.
		d.Pending = d.Pending || j.Baseline.Update && len(rounds) < BaselineRounds
	}
	return d
}

// storedRounds counts the rounds of all runs in the file.
func (j Load) storedRounds() int {
	return len(slices.Concat(j.Baseline.File.History(j.SeriesNames()[0])...))
}

func (j Load) concludeRecording(d *Decision, rounds []metrics.LoadRound, last bool) {
	if !j.Baseline.Recording() {
		return
	}
	if j.Merged {
		d.Warnf("a merged run is one round, so this baseline cannot fail a run until %d more are stored with update", BaselineRounds-1)
		return
	}
	e := j.Entry(rounds, nil)
	r := recording{rounds: len(rounds), usual: BaselineRounds, hosts: e.Host}
	for _, def := range report.Catalog() {
		if len(def.Stored) > 0 { // the first is its median, or it is a total
			name := def.Stored[0].Name
			pct, floor := j.Limits.Of(def)
			r.drifts = append(r.drifts, drift{name, medians(e.Series[name]), pct, floor})
		}
	}
	j.Baseline.File = e.asFile()
	r.conclude(d, last, func() []report.Gate {
		_, gates := j.judgeFigures(rounds, true, func(report.Definition) bool { return true })
		return gates
	})
}

func loadHosts(rounds []metrics.LoadRound) (hosts []baseline.Host) {
	for _, round := range rounds {
		hosts = append(hosts, round.Host)
	}
	return knownHosts(hosts)
}

// lackingSeries returns the series that a round has and the baseline does not.
func (j Load) lackingSeries(round metrics.LoadRound) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(round.Figures)), func(name string) bool { return j.anchor().Series[name] != nil })
}

func (j Load) anchor() baseline.Run { return j.Baseline.File.Runs[0] }

// judgeFigures compares the chosen figures that the baseline has.
func (j Load) judgeFigures(rounds []metrics.LoadRound, last bool, chosen func(report.Definition) bool) (Outcome, []report.Gate) {
	var gates []report.Gate
	var trends []Trend
	hosts := loadHosts(rounds)
	for _, d := range report.Catalog() {
		for _, series := range d.Stored {
			history := j.Baseline.File.History(series.Name)
			if len(history[0]) == 0 || !chosen(d) {
				continue
			}
			trend := j.trend(d, series.Stat, history)
			trend.Rounds = valuesOf(rounds, series.Name)
			trend.Host = HostChangeOf(j.Baseline.File.Host(series.Name), hosts)
			trends = append(trends, trend)
			gates = append(gates, loadGate(d, series.Stat))
		}
	}
	outcome, figures := j.applyRule(trends, last)
	for i, f := range figures {
		gates[i] = f.with(gates[i])
	}
	return outcome, gates
}

func (j Load) applyRule(trends []Trend, last bool) (Outcome, []Figure) {
	if j.Merged {
		return Rounds(trends, true)
	}
	outcome, figures := Rounds(trends, false)
	if !last {
		return outcome, figures
	}
	for i := range trends {
		if outcome == Pass {
			trends[i].Allowed = j.MaxRounds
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
func (j Load) trend(d report.Definition, stat string, history []baseline.Rounds) Trend {
	t := Trend{HigherIsBetter: d.HigherIsBetter, Single: j.Merged}
	t.LimitPct, t.Floor = j.Limits.ofGate(d, stat)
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

// SeriesNames returns the series that every golden file has had, and so must hold.
func (j Load) SeriesNames() (names []string) {
	throughput := report.Define(report.TotalOutputTokensPerS).Stored[0]
	if inRequests := report.Define(report.TotalRequestsPerS).Stored[0]; j.Baseline.File != nil && j.anchor().Series[inRequests.Name] != nil {
		throughput = inRequests
	}
	latency := report.MetricTTFT
	if j.WholeAnswers {
		latency = report.MetricE2E
	}
	for _, series := range report.Define(latency).Stored {
		if series.Stat != "p99" {
			names = append(names, series.Name)
		}
	}
	return append(names, throughput.Name)
}

// Entry returns what a golden file keeps of rounds.
func (j Load) Entry(rounds []metrics.LoadRound, prompts map[string]baseline.Prompt) Entry {
	unlike := false
	if j.Baseline.File != nil {
		_, unlike = j.chunkChange(rounds)
	}
	e := Entry{Prompts: prompts, Series: loadSeries(rounds), Host: loadHosts(rounds)}
	for _, round := range rounds {
		if unlike {
			round.Answers.TokensPerChunk = 0 // an anchor that gained it would take its gaps for those of such chunks
		}
		if round.Answers.Tokens > 0 {
			e.Answers = append(e.Answers, round.Answers)
		}
	}
	e.Improved = func(name string, history []baseline.Rounds) baseline.Rounds {
		for _, d := range report.Catalog() {
			i := slices.IndexFunc(d.Stored, func(s report.StoredSeries) bool { return s.Name == name })
			if i >= 0 && (!unlike || d.Name != report.MetricITL) {
				return asRounds(j.trend(d, d.Stored[i].Stat, history).Improved())
			}
		}
		return nil
	}
	return e
}

func asRounds(values []float64) (rounds baseline.Rounds) {
	for _, v := range values {
		rounds = append(rounds, []float64{v})
	}
	return rounds
}

func loadSeries(rounds []metrics.LoadRound) map[string]baseline.Rounds {
	series := map[string]baseline.Rounds{}
	for _, round := range rounds {
		for name, v := range round.Figures {
			series[name] = append(series[name], []float64{v})
		}
	}
	return series
}
