package prom

import (
	"cmp"
	"math"

	"github.com/tarebench/tare/internal/metrics"
)

// counters follows the counters of one launch of a server, series by series. One that appears has counted from 0.
// Nothing is counted between the readings of two processes, since the second may be a replica with a long past.
type counters struct {
	totals  map[metrics.PageFigure]float64 // which never fall
	shown   map[counterID]float64          // in the latest reading
	gone    map[counterID]float64          // as they were last shown
	fallen  map[counterID]float64          // what those that fell in the latest reading had before
	started float64                        // as in the latest reading that had it
	breaks  int                            // readings in which the process changed, or a series went
}

func newCounters() counters {
	return counters{totals: map[metrics.PageFigure]float64{}, gone: map[counterID]float64{}}
}

// ofSeveralServers reports whether the readings are not those of one server, which may restart once.
func (c *counters) ofSeveralServers() bool { return c.breaks > 1 }

func (c *counters) take(r reading) {
	wasAway := len(c.gone) > 0 // which was counted as the break
	went := false
	for id, before := range c.shown {
		if _, shown := r.counters[id]; !shown {
			c.gone[id] = before
			went = true
		}
	}
	restarted := c.hasRestarted(r.started)
	isAnother := restarted
	fallen, added := map[counterID]float64{}, map[metrics.PageFigure]float64{}
	for id, v := range r.counters {
		before, known := c.shown[id]
		if !known {
			before, known = c.gone[id]
		}
		if v < before {
			fallen[id] = before
		}
		cameStraightBack := v > 0 && v == c.fallen[id]
		isAnother = isAnother || v < before || cameStraightBack || went && !known
		added[id.figure] += v - before
		delete(c.gone, id)
	}
	for figure, n := range added {
		if isAnother {
			n = 0
		}
		c.totals[figure] += n
	}
	if restarted || len(fallen) > 0 {
		clear(c.gone)
	}
	if went || isAnother && !wasAway {
		c.breaks++
	}
	c.shown, c.fallen = r.counters, fallen
}

// hasRestarted allows for the jitter of a start that is worked out from the time of the boot.
func (c *counters) hasRestarted(started float64) bool {
	const jitterS = 2
	before := c.started
	c.started = cmp.Or(started, before)
	return before > 0 && math.Abs(c.started-before) > jitterS
}
