package prom

import "github.com/tarebench/tare/internal/metrics"

// counters follows the counters of one launch of a server, series by series. One that appears
// or falls has counted from 0.
type counters struct {
	totals map[metrics.PageFigure]float64 // which never fall
	shown  map[counterID]float64          // in the latest reading
	gone   map[counterID]float64          // as they were last shown
	fallen map[counterID]float64          // what those that fell in the latest reading had before
	falls  int                            // readings in which a series fell, went, or came straight back
}

func newCounters() counters {
	return counters{totals: map[metrics.PageFigure]float64{}, gone: map[counterID]float64{}}
}

// ofSeveralServers reports whether the readings are not those of one server, which may restart once.
func (c *counters) ofSeveralServers() bool { return c.falls > 1 }

func (c *counters) take(now map[counterID]float64) {
	fell, restarted := false, false
	for id, before := range c.shown {
		v, shown := now[id]
		fell = fell || !shown || v < before
		if !shown {
			c.gone[id] = before
		}
	}
	fallen := map[counterID]float64{}
	for id, v := range now {
		fell = fell || v > 0 && v == c.fallen[id]
		before := c.shown[id] + c.gone[id] // it is in one at most
		if v < before {
			fallen[id] = before
			before = 0
			restarted = true
		}
		c.totals[id.figure] += v - before
		delete(c.gone, id)
	}
	if restarted {
		clear(c.gone)
	}
	if fell {
		c.falls++
	}
	c.shown, c.fallen = now, fallen
}
