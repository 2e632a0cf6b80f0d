package regress

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

// A HighestLoad is the result of a search.
type HighestLoad struct {
	Name      string // of its total
	Load      float64
	Low, High float64 // up to Low no step failed, and from High on none passed; High may be infinite
	LimitPct  float64

	Hosts   []baseline.Host // of each step
	Scatter float64         // of the server's pace at the lightest load, as a share
}

// Resolution is how near, as a ratio, a search brings a load that passes and one that fails.
const Resolution = 1.05

// rangeSeries holds, in a golden file, the loads up to which no step failed.
const rangeSeries = "sure_load"

// SeriesNames returns the series that a golden file must hold.
func (h HighestLoad) SeriesNames() []string { return []string{h.Name, rangeSeries} }

// Judge passes a result within the limit and the search's own resolution. It fails one whose
// whole range lies further below the baseline's than the limit and the host explain.
func (h HighestLoad) Judge(b Baseline) Decision {
	g := report.Gate{Metric: h.Name, Unit: report.Define(h.Name).Unit, Stage: "search", Value: &h.Load, Blames: "server"}
	if !math.IsInf(h.High, 1) {
		g.Band = &report.Band{Low: h.Low, High: h.High}
	}
	if b.File == nil {
		d := b.decideWithoutFile()
		g.Result = d.Verdict
		d.Gates = []report.Gate{g}
		return d
	}
	figure := h.against(b.File)
	return decideAgainstBaseline(figure.Outcome, []report.Gate{figure.with(g)}, report.PairedServing)
}

func (h HighestLoad) against(file *baseline.File) Figure {
	t := h.trend(file.History(h.Name))
	base := -middle(t.signed(t.Stored[0]))
	sure := base * file.Runs[0].Series[rangeSeries][0][0] / file.Runs[0].Series[h.Name][0][0]
	kept := max(1-h.LimitPct/100, math.SmallestNonzeroFloat64)
	plain := math.Log(base / (sure * kept))
	change := HostChangeOf(file.Host(h.Name), knownHosts(h.Hosts))

	f := Figure{Value: h.Load, Base: base, Limit: base * kept / Resolution, Low: math.NaN(), High: math.NaN(), DetectablePct: math.NaN()}
	if spread := math.Log(h.High / h.Load); !math.IsInf(spread, 1) {
		likely := change.forCapacity(change.likely(50, h.Scatter, h.LimitPct))
		f.DetectablePct = -100 * math.Expm1(-likely.threshold(plain)-2*spread-max(math.Log(h.Load/base), 0))
	}
	if !above(f.Limit, h.Load) {
		return f
	}
	host := change.forCapacity(change.allowance(50, h.Scatter, h.LimitPct))
	var explained bool
	f.Outcome, explained = host.rule(math.Log(base/h.High), plain, plain, true)
	f.Why = fmt.Sprintf("%s against %s (%+.1f%%, limit %s)", stats.Short(h.Load), stats.Short(base), risePct(h.Load, base), stats.Short(f.Limit))
	switch {
	case math.IsInf(h.High, 1):
		f.Why += ", but no higher load is known to fail"
	case explained:
		f.Why += host.String()
	case f.Outcome != Fail:
		f.Why += fmt.Sprintf(", but noise leaves a range up to %s, and the baseline's from %s", stats.Short(h.High), stats.Short(sure))
	}
	return f
}

// trend returns the stored results.
func (h HighestLoad) trend(history []baseline.Rounds) Trend {
	t := Trend{LimitPct: h.LimitPct, HigherIsBetter: true}
	for _, rounds := range history {
		t.Stored = append(t.Stored, slices.Concat(rounds...))
	}
	return t
}

// Entry returns what a golden file keeps of the result.
func (h HighestLoad) Entry(prompts map[string]baseline.Prompt) Entry {
	return Entry{
		Prompts: prompts, Host: knownHosts(h.Hosts),
		Series: map[string]baseline.Rounds{h.Name: {{h.Load}}, rangeSeries: {{cmp.Or(h.Low, h.Load/2)}}},
		Improved: func(name string, history []baseline.Rounds) baseline.Rounds {
			if name != h.Name {
				return nil
			}
			return asRounds(h.trend(history).Improved())
		},
	}
}
