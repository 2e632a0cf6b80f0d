package regress

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// A HighestLoad is the result of a search.
type HighestLoad struct {
	Name, Unit string // of its total
	Load       float64
	Low, High  float64 // its interval; High may be infinite
	Limits     Limits
	Steady     bool

	Served map[string][]float64 // the throughput at Load, by the name of its total
	Blur   float64              // the share by which chance moves that, as one deviation

	Hosts   []baseline.Host // of each step
	Scatter float64         // of the server's pace at the lightest load, as a share
}

// rangeSeries holds, in a golden file, the low end of the interval.
const rangeSeries = "sure_load"

// SeriesNames returns the series that a golden file must hold.
func (h HighestLoad) SeriesNames() []string { return []string{h.Name, rangeSeries} }

// Judge holds the load, and the throughput at it, to the baseline.
func (h HighestLoad) Judge(b Baseline) Decision {
	g := report.Gate{Metric: h.Name, Unit: h.Unit, Value: &h.Load, Blames: "server"}
	d, look := b.decideWithoutFile(), Look{Last: true}
	g.Result = d.Verdict
	gates := []report.Gate{g}
	if b.File != nil {
		load := h.compareLoad(b.File)
		gates[0] = h.Limits.gate(load, look)
		for name, values := range h.Served {
			if stored := slices.Concat(b.File.History(name)[0]...); stored != nil {
				gates = append(gates, h.Limits.gate(h.compareServed(b.File, name, stored, values, load), look))
			}
		}
	}
	gates[0].Stage = "search"
	if !math.IsInf(h.High, 1) {
		gates[0].Band = &report.Band{Low: h.Low, High: h.High}
	}
	if b.File == nil {
		d.Gates = gates
		return d
	}
	d = adviseOnBaseline(decide(gates, true), report.PairedServing)
	if len(gates) <= len(h.Served) {
		d.Notef("the baseline has no throughput at the highest load, and gains it at its next passing update")
	}
	return d
}

// Stored returns the load that a file holds.
func (h HighestLoad) Stored(file *baseline.File) float64 {
	return middle(slices.Concat(file.History(h.Name)[0]...), report.Define(h.Name))
}

// compareLoad takes the change as sure as far as it lies beyond the intervals of the two searches.
func (h HighestLoad) compareLoad(file *baseline.File) comparison {
	before := h.Stored(file)
	sure := before * file.Runs[0].Series[rangeSeries][0][0] / file.Runs[0].Series[h.Name][0][0]
	c := comparison{key: figure.Key{Metric: h.Name}, unit: h.Unit, now: h.Load, before: before, over: stats.Count(len(h.Hosts), "step")}
	noise := math.Hypot(math.Log(before/sure), math.Log(h.High/h.Load))
	c.Estimate = h.estimate(file, c, noise)
	c.Luck = h.Limits.Cost(c.key, before) + math.Log(Resolution)
	c.Noise = max(c.Luck, min(math.Log(before/sure), math.Log(Gross)))
	c.High = max(c.High, c.Shift+math.Log(h.Load/h.Low))
	if math.IsInf(h.High, 1) {
		c.Doubt = "no higher load is known to fail"
	}
	return c
}

// compareServed allows for the throughput that a lower load alone would lose.
func (h HighestLoad) compareServed(file *baseline.File, name string, stored, values []float64, load comparison) comparison {
	d := report.Define(name)
	c := comparison{key: figure.Key{Metric: name}, now: middle(values, d), before: middle(stored, d), over: stats.Count(len(values), "step")}
	noise := max(load.Shift, 0) + min(passDeviations*(h.Scatter+h.Blur), math.Log(Gross))
	c.Estimate = h.estimate(file, c, noise)
	c.Noise = noise
	return c
}

// estimate takes the cost that noise explains, beside the host and the search's own resolution. A result rests
// on a few steps, any of which may have met the host at its best or its worst.
func (h HighestLoad) estimate(file *baseline.File, c comparison, noise float64) Estimate {
	change := hostChangeOf(file.Host(c.key.Metric), h.Hosts)
	host := change.effectOn(c.key, c.before)
	excused := min(host.slower+passDeviations*host.deviation, mostExplained(h.Scatter))
	e := Estimate{Shift: math.Log(c.before / c.now), Reach: noise + math.Log(Resolution) + excused}
	e.Low, e.High = e.Shift-e.Reach, e.Shift+math.Log(Resolution)
	e.Doubt = fmt.Sprintf("noise can take a search to %s", inUnit(c.before*math.Exp(-e.Reach), c.definition()))
	if host.words != "" && e.Low+excused > 0 {
		e.Doubt = hostExplains + host.words
	}
	return change.gpu.excuse(e)
}

// Entry returns what a golden file keeps of the result.
func (h HighestLoad) Entry(prompts map[string]baseline.Prompt) Entry {
	e := Entry{
		Prompts: prompts, Steady: h.Steady, Host: knownHosts(h.Hosts),
		Series: map[string]baseline.Rounds{h.Name: {{h.Load}}, rangeSeries: {{cmp.Or(h.Low, h.Load/2)}}},
		Improved: func(name string, history []baseline.Rounds) baseline.Rounds {
			if name == rangeSeries {
				return nil
			}
			return h.Limits.improved(figure.Key{Metric: name}, history)
		},
	}
	for name, values := range h.Served {
		e.Series[name] = asRounds(values)
	}
	return e
}
