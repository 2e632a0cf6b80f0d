package search

import (
	"math"
	"strconv"

	"github.com/tarebench/tare/internal/regress"
)

// Resolution is how near, as a ratio, Edge brings a load that passes and one that fails.
const Resolution = regress.Resolution

const roughResolution = 1.1

// A Trial is what one try of a load showed.
type Trial struct {
	Load   float64
	Passed bool

	Idle  bool    // it passed with no sign of strain, so the next load may be far higher
	Limit float64 // if it failed, the load that the system seemed to manage; 0 if that is not known
}

// An Edge looks for the highest load that passes, where a trial can go either way by chance. A load
// counts as most of its trials went, and the two on either side of the edge are tried at least twice.
type Edge struct {
	Start, Min, Max float64
	Whole           bool // loads are whole numbers
	Rough           bool // each load is tried once, and the edge is found to within a tenth

	Trials []Trial
}

// votes returns how often a load passed and failed.
func (e *Edge) votes(load float64) (passed, failed int) {
	for _, t := range e.Trials {
		switch {
		case t.Load != load:
		case t.Passed:
			passed++
		default:
			failed++
		}
	}
	return passed, failed
}

// Bounds returns the lowest load that fails, or infinity, and the highest below it that passes, or 0.
func (e *Edge) Bounds() (passes, fails float64) {
	fails = math.Inf(1)
	for _, t := range e.Trials {
		if passed, failed := e.votes(t.Load); failed >= passed {
			fails = min(fails, t.Load)
		}
	}
	for _, t := range e.Trials {
		if t.Load < fails {
			passes = max(passes, t.Load)
		}
	}
	return passes, fails
}

// extremes returns the lowest load that ever failed, or infinity, and the highest that ever passed, or 0.
func (e *Edge) extremes() (lowestFailure, highestPass float64) {
	lowestFailure = math.Inf(1)
	for _, t := range e.Trials {
		if t.Passed {
			highestPass = max(highestPass, t.Load)
		} else {
			lowestFailure = min(lowestFailure, t.Load)
		}
	}
	return lowestFailure, highestPass
}

// Range returns what chance leaves open: up to low no load ever failed, and from high on none ever passed.
func (e *Edge) Range() (low, high float64) {
	lowestFailure, highestPass := e.extremes()
	high = math.Inf(1)
	for _, t := range e.Trials {
		if t.Load < lowestFailure {
			low = max(low, t.Load)
		}
		if t.Load > highestPass {
			high = min(high, t.Load)
		}
	}
	return low, high
}

// Next returns the load to try, or false when the search is over.
func (e *Edge) Next() (load float64, more bool) {
	if len(e.Trials) == 0 {
		return e.fit(e.Start), true
	}
	passes, fails := e.Bounds()
	if passed, failed := e.votes(fails); passed > 0 && passed == failed {
		return fails, true
	}
	resolution := Resolution
	if e.Rough {
		resolution = roughResolution
	}
	load = e.between(passes, fails)
	if narrows := load > passes && load < fails && fails > passes*resolution; narrows || e.Rough {
		return load, narrows
	}
	for _, side := range []float64{passes, fails} {
		if passed, failed := e.votes(side); passed+failed == 1 {
			return side, true
		}
	}
	return e.closeRange()
}

// closeRange returns a load just beyond those that went both ways, if the next one tried is far off.
func (e *Edge) closeRange() (load float64, more bool) {
	const near = Resolution * Resolution
	lowestFailure, highestPass := e.extremes()
	if highestPass < lowestFailure {
		return 0, false
	}
	low, high := e.Range()
	if load = e.fit(max(highestPass*near, highestPass+e.unit())); load > highestPass && high > load*Resolution {
		return load, true
	}
	load = e.fit(min(lowestFailure/near, lowestFailure-e.unit()))
	return load, load < lowestFailure && low < load/Resolution
}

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
		load, _ = strconv.ParseFloat(strconv.FormatFloat(load, 'g', 3, 64), 64) // reads what was just written
	}
	return min(max(load, e.Min), e.Max)
}
