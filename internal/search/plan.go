package search

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/workload"
)

// A Purpose is what a step is for.
type Purpose int

// The purposes, in the order of a search.
const (
	Scouting   Purpose = iota // for a load that passes and one that fails
	Narrowing                 // between those
	Confirming                // the result
	Drawing                   // the curve below it
)

// A Plan says how to take a step.
type Plan struct {
	Load      float64
	Purpose   Purpose
	Length    time.Duration // of its window
	Needs     time.Duration // with its fill and its drain
	Rest      time.Duration // before it, for a rate limit to recover
	Pace      workload.Pace
	FromEmpty bool   // as in workload.Serving
	SoFar     string // the verdicts before it

	spread float64 // as for metrics.Blur
}

// ConfirmTimes is how many times as long as a narrowing step a confirming one is, at least.
const ConfirmTimes = 5

func (s *Search) plan(load float64, purpose Purpose) Plan {
	p := Plan{Load: load, Purpose: purpose, Length: s.window(load, purpose), Pace: s.Pace, FromEmpty: s.fromEmpty, SoFar: s.soFar()}
	p.spread = s.spread(s.Traffic.At(s.Pace))
	if n := len(s.Steps); n > 0 && s.Steps[n-1].isRateLimited() {
		p.Rest = s.StepLength
	}
	around := p.Rest + s.around(load, p.Length)
	if purpose == Confirming { // a shorter one is better than none
		p.Length = max(min(p.Length, s.TimeLeft()/4*3-around), s.window(load, Narrowing))
	}
	p.Needs = around + p.Length
	return p
}

// window lengthens search.step_s to hold several requests one after another and, up to three times,
// to hold enough of them: for the percentile of the objectives, and in a confirming step for a close result.
func (s *Search) window(load float64, purpose Purpose) time.Duration {
	const toScout, toNarrow, mostTimes, wantedBlur = 2, 4, 3, 0.02
	timing := s.Traffic.At(s.Pace)
	window := max(s.StepLength, toScout*timing.Request)
	if s.Closed {
		window = max(window, timing.Cycle())
	}
	switch {
	case s.fromEmpty:
		return s.StepLength
	case purpose == Scouting, purpose == Drawing:
		return window
	}
	times, requests := time.Duration(1), 0.0
	if s.Percentile > 0 && s.Percentile < 100 {
		requests = 2 * 100 / (100 - s.Percentile)
	}
	if purpose == Confirming {
		times = ConfirmTimes
		requests = max(ConfirmTimes*requests, math.Pow(metrics.Blur(1, s.spread(timing))/wantedBlur, 2))
	}
	window = times * max(window, toNarrow*timing.Request)
	if perS := s.requestsPerS(load); perS > 0 {
		seconds := min(requests/perS, (mostTimes * times * s.StepLength).Seconds())
		window = max(window, time.Duration(seconds*float64(time.Second)))
	}
	return window
}

// spread adds to that of the requests' times the bunching of turns that follow each other closely.
func (s *Search) spread(t workload.Timing) float64 {
	if s.Closed {
		return t.Spread
	}
	closeness := min(2*float64(t.Request)/float64(t.Cycle()), 1)
	return math.Sqrt(t.Spread*t.Spread + closeness*(s.Traffic.Turns-1))
}

// requestsPerS returns about how many a load offers, or 0 if that is not known.
func (s *Search) requestsPerS(load float64) float64 {
	switch {
	case s.Closed:
		return load / s.Traffic.At(s.Pace).Cycle().Seconds()
	case s.isRate():
		return load * s.Traffic.Turns
	}
	return 0
}

// around returns about how long the fill and the drain of a window take.
func (s *Search) around(load float64, window time.Duration) time.Duration {
	timing := s.Traffic.At(s.Pace)
	around := timing.Fill(!s.Closed, window) + 2*timing.LongRequest
	if s.Closed {
		around += timing.Stagger(int(load))
	}
	return around
}

// Begin sets the edge to start at a load that the server could take one request at a time, within the
// user's bounds, which are 0 if unset. It returns about how long the search will take.
func (s *Search) Begin(lowest, highest float64, rampup time.Duration) time.Duration {
	const maxLoad, slowestSpeed = 1e7, 1.0 / 64
	timing := s.Traffic.At(s.Pace)
	e := Edge{Start: 1, Min: 1, Max: maxLoad, Whole: s.Closed}
	switch {
	case lowest > 0:
		e.Start, e.Min = lowest, lowest
	case s.Closed:
		e.Start = math.Floor(float64(timing.Cycle()) / float64(timing.Request))
	case s.isRate():
		e.Start = 1 / timing.Request.Seconds() / s.Traffic.Turns
		e.Min = min(2/s.StepLength.Seconds(), e.Start/8)
	default:
		e.Min = slowestSpeed
	}
	if highest > 0 {
		e.Max = highest
	}
	e.Min = min(e.Min, e.Max)
	s.Edge = e

	const usualGain = 4 // from that start to the edge
	var total time.Duration
	for purpose, steps := range map[Purpose]float64{Scouting: 3, Narrowing: 5, Confirming: 2, Drawing: 2} {
		window := s.window(usualGain*e.Start, purpose)
		total += time.Duration(steps * float64(rampup+window+s.around(usualGain*e.Start, window)))
	}
	return total
}

// soFar gives the verdicts of the steps, by load.
func (s *Search) soFar() string {
	var parts []string
	for _, verdict := range []report.Verdict{report.Pass, report.Fail} {
		var loads []string
		for _, step := range slices.SortedFunc(slices.Values(s.Steps), byLoad) {
			if step.Verdict == verdict {
				loads = append(loads, stats.Short(step.Load))
			}
		}
		if loads != nil {
			parts = append(parts, fmt.Sprintf("%s at %s", verdict, strings.Join(slices.Compact(loads), ", ")))
		}
	}
	return strings.Join(parts, "; ")
}
