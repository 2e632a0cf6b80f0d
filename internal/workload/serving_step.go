package workload

import (
	"context"
	"time"

	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
)

// A search looks for the busiest stretch of a file with times among so many of its requests.
const peakRequests = 1_000_000

// NewStep returns the work of a step of the search that began with w. The duration of cfg is its window. Of a source
// with times that opens on the busiest stretch as long as the search's long run, since a server must take the peak.
func (w *Serving) NewStep(ctx context.Context, cfg settings.Gates, pace Pace, longRun time.Duration, fromEmpty bool) (*Serving, error) {
	window, read, seeksPeak := cfg.Serving.Duration, cfg, w.Timed() && !fromEmpty
	if seeksPeak {
		read.Serving.Duration, read.Serving.NumRequests = 0, peakRequests
	}
	var opened *source
	if w.source.reusable {
		opened = &w.source
	}
	step, err := newServing(ctx, read, w.own, w.Share, w.asBefore, opened)
	if err != nil {
		return nil, err
	}
	step.cfg, step.traffic, step.step, step.Pace, step.FromEmpty = cfg, w.Traffic(), window, pace, fromEmpty
	if seeksPeak {
		step.Sizes = w.Sizes
		timing := w.Traffic().At(pace)
		fill := timing.Fill(true, window)
		step.cfg.Serving.Duration += fill + timing.Drain(window)
		step.peak = step.findPeak(max(window, longRun), fill)
	}
	return step, nil
}

// A peak is where a step plays a source with times, at the step's speed. It is zero for a source that fits in a step.
type peak struct {
	skip       time.Duration // from the source's start to the step's
	from, span time.Duration // where its window opens, and the length of the source
	times      float64       // its rate of requests over that of the whole
}

func (w *Serving) findPeak(length, fill time.Duration) (p peak) {
	var times []time.Duration
	sums := []int{0} // of the requests before each session
	for o := range w.source.outlines(0, w.scale()) {
		times = append(times, o.at)
		sums = append(sums, sums[len(sums)-1]+o.turns)
	}
	if len(times) == 0 || times[len(times)-1] <= length {
		return p
	}
	p.span = times[len(times)-1]
	most, end := 0, 0
	for i, at := range times {
		for end < len(times) && times[end] < at+length {
			end++
		}
		if n := sums[end] - sums[i]; n > most {
			most, p.from = n, at
		}
	}
	p.times = float64(most) / float64(length) / (float64(sums[len(times)]) / float64(p.span))
	p.skip = p.from - fill
	if p.skip < 0 { // the fill is then the end of the pass before
		p.skip = max(p.skip+period(p.span, len(times)), 0)
	}
	return p
}

// period returns the time from one pass of so many sessions to the next.
func period(span time.Duration, sessions int) time.Duration {
	return span + span/time.Duration(max(sessions-1, 1))
}

func (p peak) remarks(speed float64) (remarks remark.List) {
	if p.span > 0 {
		recorded := func(d time.Duration) time.Duration { return time.Duration(float64(d) * speed).Round(time.Second) }
		remarks.Notef("the result is for the busiest stretch of the file, from %v of its %v, which has %.2g times its mean rate of requests", recorded(p.from), recorded(p.span), p.times)
	}
	return remarks
}
