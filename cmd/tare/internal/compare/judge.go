package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/stats"
)

const (
	alpha = 0.05 // level at which ranks show two sides to differ, as in benchstat

	farBelow = 0.5 // share of a fixed limit under which a rise does not matter
	farOver  = 10  // times its limit at which a delivery lag is a backlog
	large    = 2   // times its tolerance at which a change is not neutral, however noisy the runs
)

// judge sets the reading of c. The whole comparison has inRole figures in the
// role of c, and its own check has inCheck.
func (c *Change) judge(o order, inRole, inCheck int) {
	if min(len(c.Before), len(c.After)) < MinRuns {
		c.read(Inconclusive, "%d runs before and %d after have this figure, and %d a side are needed", len(c.Before), len(c.After), MinRuns)
		return
	}
	after, least := stats.Median(c.After), c.least()
	low, high := c.Before, c.After
	if c.delta() < 0 {
		low, high = high, low
	}
	worse, matters := c.worsened(), c.matters()
	looks := inCheck
	if matters {
		looks = inRole
	}
	verdict := c.verdict(looks)

	switch {
	case c.unlike != "":
		c.read(Inconclusive, "%s", c.unlike)
	case gap(low, high) <= least && (clustered(c.Before, least) || clustered(c.After, least)):
		c.read(Inconclusive, "the runs split into two clusters")
	case c.backlogged() && c.Metric != report.MetricRequestDelivery:
		// Chunks that queue up share one arrival time, so the lag is no longer measured.
		c.read(Inconclusive, "far over its limit on both sides")
	case verdict == report.Pass && math.Abs(c.delta()) <= least:
		c.Reading = Neutral
	case verdict == report.Pass && !c.isLarge():
		c.read(Neutral, "inside the spread of the runs")
	case rankP(low, high) > alpha:
		c.read(Inconclusive, "the runs overlap")
	case verdict != report.Fail:
		c.read(Inconclusive, "could be chance, among %d figures", looks)
	case o == beforeFirst && !abrupt(c.Before, c.After, c.rule.tolerance),
		o == afterFirst && !abrupt(c.After, c.Before, c.rule.tolerance):
		c.read(Inconclusive, "could be drift of the host, since the sides did not alternate")
	case !worse && !c.gainHolds():
		c.read(Inconclusive, "the gain does not hold in every run")
	case !worse:
		c.Reading = Better
		if c.rule.ceiling != nil && after >= *c.rule.ceiling {
			c.note("its gate still fails")
		}
	case c.backlogged():
		c.read(Inconclusive, "far over its limit on both sides")
	case matters && c.slowerReference:
		c.read(Inconclusive, "the reference got slower too, as on a slower host")
	case !matters && c.rule.ceiling != nil:
		c.read(Worse, "far below its limit of %s", number(*c.rule.ceiling))
	default:
		c.Reading, c.Regression = Worse, matters
	}
}

// verdict is that of the gates' rule on the change, as one of so many figures. It turns an improvement
// into a slowdown, so that either is FAIL if it is sure.
func (c *Change) verdict(figures int) report.Verdict {
	sign := math.Copysign(1, c.delta())
	costs := func(values []float64) []float64 {
		costs := logs(values)
		for i := range costs {
			costs[i] *= sign
		}
		return costs
	}
	before := stats.Median(c.Before)
	limit := costs([]float64{before, before + sign*c.least()})
	e := regress.Runs(costs(c.Before), costs(c.After), figures)
	if before > 0 {
		low, high := e.Interval(sign < 0)
		c.lowPct, c.highPct = report.Figure(100*(low-1)), report.Figure(100*(high-1))
	}
	return e.Verdict(limit[1]-limit[0], regress.Look{Last: true})
}

// least returns the largest change that is neutral in itself.
func (c *Change) least() float64 {
	return max(c.rule.tolerance*math.Abs(stats.Median(c.Before)), c.rule.floor)
}

func (c *Change) isLarge() bool { return math.Abs(c.delta()) > large*c.least() }

func (c *Change) worsened() bool { return (c.delta() > 0) != c.rule.higher }

// matters reports whether the change, if it is real, is a regression.
func (c *Change) matters() bool {
	return c.worsened() && c.rule.role != background && (c.rule.ceiling == nil || stats.Median(c.After) >= farBelow**c.rule.ceiling)
}

func (c *Change) read(r Reading, format string, args ...any) {
	c.Reading = r
	c.note(format, args...)
}

func (c *Change) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

var deliveries = []string{report.MetricRequestDelivery, report.MetricInputDelivery, report.MetricFirstChunkDelivery, report.MetricResponseDelivery}

// backlogged reports whether c is a delivery lag far over its limit on both sides.
func (c *Change) backlogged() bool {
	return slices.Contains(deliveries, c.Metric) && c.rule.ceiling != nil &&
		min(stats.Median(c.Before), stats.Median(c.After)) > farOver**c.rule.ceiling
}

// gainHolds reports whether every run after beats the median before.
func (c *Change) gainHolds() bool {
	if c.rule.higher {
		return slices.Min(c.After) > stats.Median(c.Before)
	}
	return slices.Max(c.After) < stats.Median(c.Before)
}

func (c *Change) moved() bool { return c.Reading == Better || c.Reading == Worse }

func (c *Change) delta() float64 { return stats.Median(c.After) - stats.Median(c.Before) }

// explain notes, from the other figures of its check, which stage moved c, and
// whether the middle and the tail went opposite ways.
func (c *Change) explain(all []Change) {
	if !c.moved() {
		return
	}
	key := figure.Parse(c.Metric)
	var stage *Change
	share := 1.0 / 3 // percentiles of stages do not add up, so a small share says nothing
	for i := range all {
		other := &all[i]
		otherKey := figure.Parse(other.Metric)
		part := slices.Contains(report.Define(otherKey.Metric).PartOf, key.Metric) && other.Stat == c.Stat && (otherKey.Group == figure.Group{} || otherKey.Group == key.Group)
		if s := other.delta() / c.delta(); part && s > share {
			stage, share = other, s
		}
		if c.Stat == "p50" && other.Metric == c.Metric && other.Stat == "p99" && other.moved() && other.Reading != c.Reading {
			if c.Reading == Worse {
				c.note("p99 is better: the middle paid for the tail")
			} else {
				c.note("p99 is worse: the tail paid for the middle")
			}
		}
	}
	if stage != nil {
		c.note("the stage that moved most is %s, from %s to %s", stage.label, number(stats.Median(stage.Before)), number(stats.Median(stage.After)))
	}
}
