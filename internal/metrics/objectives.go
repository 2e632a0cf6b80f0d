package metrics

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// An Objective is a limit on a percentile of one metric, with what a run measured.
type Objective struct {
	Metric string
	Group  figure.Group // of a model, if it is that of one alone
	Stat   string       // such as p99
	Limit  time.Duration

	Value   *float64 // nil with no samples
	Samples int
	IsWorst bool // the samples are so few that the percentile is the worst of them

	perRequest formula // what goodput holds each request to
}

// objectivesOf returns those that are set.
func objectivesOf(slo config.SLO) (set []Objective) {
	for _, o := range []Objective{
		{Metric: report.MetricTTFT, Limit: slo.TTFT, perRequest: always(TTFT)},
		{Metric: report.MetricTPOT, Limit: slo.TPOT, perRequest: tpot},
		{Metric: report.MetricITL, Limit: slo.ITL, perRequest: always(meanGap)},
		{Metric: report.MetricE2E, Limit: slo.E2E, perRequest: always(e2e)},
	} {
		if o.Limit > 0 {
			o.Stat = "p" + strconv.FormatFloat(PercentileOf(slo), 'f', -1, 64)
			set = append(set, o)
		}
	}
	return set
}

// PercentileOf returns the percentile at which the objectives are held.
func PercentileOf(slo config.SLO) float64 { return cmp.Or(slo.Percentile, 99) }

// isMetBy is true of a request that has no such sample.
func (o Objective) isMetBy(rec *clients.Record) bool {
	ms, ok := o.perRequest(rec)
	return !ok || ms <= stats.Millis(o.Limit)
}

// measured returns o with the percentile of its samples.
func (o Objective) measured(samples []stats.Set, percentile float64) Objective {
	const parts = 1_000_000 // whole numbers keep the rank exact
	share := int(math.Round(percentile * parts / 100))
	o.Samples = stats.Len(samples)
	o.Value = report.Figure(stats.Quantile(samples, share, parts))
	o.IsWorst = o.Samples > 0 && share < parts && stats.Rank(o.Samples, share, parts) == o.Samples-1
	return o
}

// MeetsObjectives reports whether a successful request meets those objectives that have one sample a request.
func MeetsObjectives(rec *clients.Record, slo config.SLO) bool {
	slo.ITL = 0
	return !slices.ContainsFunc(objectivesOf(slo), func(o Objective) bool { return !o.isMetBy(rec) })
}
