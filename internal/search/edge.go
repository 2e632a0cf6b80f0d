package search

import (
	"math"

	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/stats"
)

// Resolution is how near, as a ratio, Edge brings a load that passes and one that fails.
const Resolution = regress.Resolution

const roughResolution = 1.1

// loadDigits is how many significant digits a load has.
const loadDigits = 3

// A Trial is what one try of a load showed.
type Trial struct {
	Load   float64
	Passed bool

	Idle  bool    // it passed with no sign of strain, so the next load may be far higher
	Limit float64 // if it failed, the load that the system seemed to manage; 0 if that is not known
	Blur  float64 // the share by which chance moves the load that so short a try can take, as one deviation
}

// An Edge looks for the highest load that passes. A stall can fail any load, so a pass overrules
// the failures below it, and it takes two failures to bound the edge.
type Edge struct {
	Start, Min, Max float64
	Whole           bool // loads are whole numbers
	Rough           bool // one failure is enough, and the edge is found to within a tenth

	Trials []Trial
}

// Bounds returns the highest load that passed, or 0, and the lowest above it that failed, or infinity.
func (e *Edge) Bounds() (passes, fails float64) {
	for _, t := range e.Trials {
		if t.Passed {
			passes = max(passes, t.Load)
		}
	}
	fails = math.Inf(1)
	for _, t := range e.Trials {
		if t.Load > passes {
			fails = min(fails, t.Load)
		}
	}
	return passes, fails
}

// Next returns the load to try, or false when the search is over.
func (e *Edge) Next() (load float64, more bool) {
	if len(e.Trials) == 0 {
		return e.fit(e.Start), true
	}
	passes, fails := e.Bounds()
	resolution := Resolution
	if e.Rough {
		resolution = roughResolution
	}
	load = e.between(passes, fails)
	if narrows := load > passes && load < fails && fails > passes*resolution; narrows || e.Rough || math.IsInf(fails, 1) {
		return load, narrows
	}
	const near = 1.25
	failures := 0
	for _, t := range e.Trials {
		if t.Load >= fails && (t.Load <= max(near*fails, fails+e.unit()) || passes == 0) {
			failures++
		}
	}
	if passes == 0 {
		return fails, failures < 2
	}
	return e.fit(max(fails*Resolution, fails+e.unit())), failures < 2
}

// below returns a load that is lower by some share, or the lowest.
func (e *Edge) below(load, share float64) float64 { return e.fit(min(load*(1-share), load-e.unit())) }

// unit returns the least that two loads differ by.
func (e *Edge) unit() float64 {
	if e.Whole {
		return 1
	}
	return 0
}

// between returns a load that narrows the bounds, if there is one.
func (e *Edge) between(passes, fails float64) float64 {
	const nearMisses = 3 // tries around a limit, before it is taken to mislead
	limit, tries := 0.0, 0
	for _, t := range e.Trials {
		tries++
		if t.Load == fails && t.Limit > 0 {
			limit, tries = t.Limit, 0
		}
	}
	switch justUnder := limit / math.Sqrt(Resolution); {
	case math.IsInf(fails, 1) && e.Trials[len(e.Trials)-1].Idle:
		return e.fit(4 * passes)
	case math.IsInf(fails, 1):
		return e.fit(2 * passes)
	case tries < nearMisses && e.fit(justUnder) > passes*math.Sqrt(Resolution) && justUnder < fails/math.Sqrt(Resolution) && limit > 0:
		return e.fit(justUnder)
	case tries < nearMisses && limit > 0 && limit < passes*Resolution*Resolution && !e.Whole:
		return e.fit(passes * (Resolution - 0.005))
	case passes == 0:
		return e.fit(fails / 2)
	}
	return e.fit(math.Sqrt(passes * fails))
}

// fit returns the nearest load within the bounds that is short to write.
func (e *Edge) fit(load float64) float64 {
	if e.Whole {
		load = math.Round(load)
	} else {
		load = stats.Round(load, loadDigits)
	}
	return min(max(load, e.Min), e.Max)
}
