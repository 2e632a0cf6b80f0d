package regress

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/search"
	"github.com/tarebench/tare/internal/stats"
)

// Search judges the steps of a search for the highest load, and its result.
type Search struct {
	Limits   LoadLimits
	Step     time.Duration
	Sessions bool // have several turns
	Baseline Baseline
	Result   string // the name of the total that it finds
}

// rangeSeries holds, in a golden file, the loads up to which no step failed.
const rangeSeries = "sure_load"

// Words returns a load with its unit.
func (j Search) Words(load float64) string {
	switch {
	case j.Result == report.TotalMaxTraceSpeed:
		return "speed " + num(load)
	case j.Result == report.TotalMaxConcurrency:
		return count(int(load), "user")
	case j.Sessions:
		return num(load) + " sessions/s"
	}
	return num(load) + " requests/s"
}

// SeriesNames returns the series that a golden file must hold.
func (j Search) SeriesNames() []string { return []string{j.Result, rangeSeries} }

// Found is a search that has ended.
type Found struct {
	Steps []Step
	Edge  *search.Edge

	// Unfinished says why it ended before it had confirmed the edge, if it did.
	Unfinished string
	// Ceiling says why no higher load could be tried, if tare itself was the limit.
	Ceiling string
}

// At returns the last step at a load that had the verdict, or nil.
func (f Found) At(load float64, verdict report.Verdict) *Step {
	for i := range slices.Backward(f.Steps) {
		if f.Steps[i].Load == load && f.Steps[i].Verdict == verdict {
			return &f.Steps[i]
		}
	}
	return nil
}

func (f Found) hosts() (hosts []baseline.Host) {
	for _, s := range f.Steps {
		hosts = append(hosts, s.Host)
	}
	return knownHosts(hosts)
}

// Decide says what the search found, and holds that to the baseline.
func (j Search) Decide(f Found) Decision {
	passes, fails := f.Edge.Bounds()
	if passes == 0 {
		return j.decideOnNoPass(f, fails)
	}
	low, high := f.Edge.Range()
	g := report.Gate{Metric: j.Result, Unit: report.Define(j.Result).Unit, Stage: "search", Value: &passes, Blames: "server"}
	if !math.IsInf(high, 1) {
		g.Band = &report.Band{Low: low, High: high}
	}
	var d Decision
	if j.Baseline.File == nil {
		d = j.Baseline.decideWithoutFile()
		g.Result = d.Verdict
		d.Gates = []report.Gate{g}
	} else {
		d = j.decideAgainstFile(g, f, high)
	}
	if f.Unfinished != "" && d.Verdict != report.Fail {
		d.Verdict, d.Gates[0].Result = report.Inconclusive, report.Inconclusive
		d.Reasons = []string{"the search did not finish, since " + f.Unfinished}
		d.Advice = []remark.Advice{remark.Rerun("give it more time, or set search.min and search.max near the edge, and then")}
	}
	best := f.At(passes, report.Pass)
	d.Gates = append(d.Gates, best.Gates...)
	remarks := j.describe(f, best, fails)
	remarks.Add(d.List)
	d.List = remarks
	return d
}

func (j Search) decideOnNoPass(f Found, lowest float64) Decision {
	d := Decision{Verdict: report.Inconclusive, Gates: []report.Gate{{Metric: j.Result, Stage: "search"}}}
	failed := f.At(lowest, report.Fail)
	if why := cmp.Or(f.Unfinished, f.Ceiling); why != "" || failed == nil {
		d.Reasons = []string{"no load passed before the search ended, since " + why}
	} else {
		d.Verdict = report.Fail
		d.Reasons = []string{fmt.Sprintf("no load passed, down to %s: %s", j.Words(lowest), failed.Why)}
		d.Gates = append(d.Gates, failed.Gates...)
		d.Advise(remark.Rerun("fix the server, or change the objectives or search.min, and then"))
	}
	d.Gates[0].Result = d.Verdict
	return d
}

func (j Search) describe(f Found, best *Step, fails float64) (remarks remark.List) {
	low, high := f.Edge.Range()
	failed := f.At(fails, report.Fail)
	switch {
	case failed != nil && !math.IsInf(high, 1):
		remarks.Notef("the highest load is %s; noise leaves a range from %s to %s", j.Words(best.Load), num(low), num(high))
	case failed != nil:
		remarks.Notef("the highest load is %s; noise leaves a range from %s up", j.Words(best.Load), num(low))
	case f.Ceiling != "":
		remarks.Warnf("the server takes at least %s; a higher load could not be judged, since %s", j.Words(best.Load), f.Ceiling)
	case f.Unfinished == "":
		remarks.Warnf("the server takes at least %s, and the search stopped there, at search.max", j.Words(best.Load))
	}
	if light := slices.MinFunc(f.Steps, byLoad); failed != nil {
		remarks.Notef("at %s, %s", j.Words(fails), gaveWay(failed, &light))
	}
	remarks.Routinef("the requests and metrics of this report are those of the last step at %s", j.Words(best.Load))
	if o, thin := best.thinObjective(); thin {
		remarks.Warnf("a step at %s has too few samples for a %s, only %d, so its slowest request decides: raise search.step_s", j.Words(best.Load), o.Stat, o.Samples)
	}
	const requestsInAStep = 5 // one after another
	if took := best.figure(report.MetricE2E, "p50"); took*requestsInAStep > stats.Millis(j.Step) {
		remarks.Warnf("a request takes %s ms, so a step is too short to show whether a queue grows: raise search.step_s to %.0f or more",
			num(took), math.Ceil(took*requestsInAStep/1000))
	}
	return remarks
}

// trend returns the stored results.
func (j Search) trend(history []baseline.Rounds) Trend {
	t := Trend{LimitPct: j.Limits.ThroughputPct, HigherIsBetter: true}
	for _, rounds := range history {
		t.Stored = append(t.Stored, slices.Concat(rounds...))
	}
	return t
}

// decideAgainstFile passes a result within the limit and the search's own resolution. It fails one
// whose whole range lies further below the baseline's than the limit and the host explain.
func (j Search) decideAgainstFile(g report.Gate, f Found, high float64) Decision {
	file, now := j.Baseline.File, *g.Value
	t := j.trend(file.History(j.Result))
	base := -middle(t.signed(t.Stored[0]))
	sure := base * file.Runs[0].Series[rangeSeries][0][0] / file.Runs[0].Series[j.Result][0][0]
	kept := max(1-t.LimitPct/100, math.SmallestNonzeroFloat64)

	change, scatter := HostChangeOf(file.Host(j.Result), f.hosts()), f.scatter()
	excuse := change.forCapacity(change.excuse(50, scatter, t.LimitPct))
	plain := math.Log(base / (sure * kept))
	figure := Figure{Value: now, Base: base, Limit: base * kept / search.Resolution, Low: math.NaN(), High: math.NaN(), DetectablePct: math.NaN()}
	if spread := math.Log(high / now); !math.IsInf(spread, 1) {
		likely := change.forCapacity(change.likely(50, scatter, t.LimitPct))
		figure.DetectablePct = -100 * math.Expm1(-likely.threshold(plain)-2*spread-max(math.Log(now/base), 0))
	}
	if above(figure.Limit, now) {
		var explained bool
		figure.Outcome, explained = excuse.rule(math.Log(base/high), plain, plain, true)
		figure.Why = fmt.Sprintf("%s against %s (%+.1f%%, limit %s)", num(now), num(base), risePct(now, base), num(figure.Limit))
		switch {
		case math.IsInf(high, 1):
			figure.Why += ", but no higher load is known to fail"
		case explained:
			figure.Why += excuse.String()
		case figure.Outcome != Fail:
			figure.Why += fmt.Sprintf(", but noise leaves a range up to %s, and the baseline's from %s", num(high), num(sure))
		}
	}
	return decideAgainstBaseline(figure.Outcome, []report.Gate{figure.with(g)}, report.PairedServing)
}

// scatter returns how much the server's pace varied at the lightest load, as a share.
func (f Found) scatter() float64 {
	light := slices.MinFunc(f.Steps, byLoad)
	metric := report.MetricTPOT
	if light.figure(metric, "p50") == 0 {
		metric = report.MetricE2E
	}
	return (light.figure(metric, "p90")/max(light.figure(metric, "p50"), math.SmallestNonzeroFloat64) - 1) / 2
}

// Entry returns what a golden file keeps of a search that found a load.
func (j Search) Entry(f Found, prompts map[string]baseline.Prompt) Entry {
	passes, _ := f.Edge.Bounds()
	low, _ := f.Edge.Range()
	return Entry{
		Prompts: prompts, Host: f.hosts(), Series: map[string]baseline.Rounds{j.Result: {{passes}}, rangeSeries: {{cmp.Or(low, passes/2)}}},
		Improved: func(name string, history []baseline.Rounds) baseline.Rounds {
			if name != j.Result {
				return nil
			}
			return asRounds(j.trend(history).Improved())
		},
	}
}
