package metrics

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
)

// A Turn is the same work, done once by each of two servers.
type Turn struct{ Candidate, Reference LoadRound }

// MiddleRound returns the last of some rounds, with the median of each figure over all, and all their waits.
func MiddleRound(rounds []LoadRound) LoadRound {
	if len(rounds) == 0 {
		return LoadRound{}
	}
	values := map[string][]float64{}
	for _, round := range rounds {
		for name, v := range round.Figures {
			values[name] = append(values[name], v)
		}
	}
	middle := rounds[len(rounds)-1]
	middle.Figures = map[string]float64{}
	for name := range values {
		middle.Figures[name] = stats.Of(values[name]).Percentile(50)
	}
	middle.Waits = map[string][]Wait{}
	for _, round := range rounds {
		for metric, waits := range round.Waits {
			middle.Waits[metric] = append(middle.Waits[metric], waits...)
		}
	}
	return middle
}

var referenceNames = map[string]string{
	report.MetricTTFT: report.MetricReferenceTTFT, report.MetricTPOT: report.MetricReferenceTPOT, report.MetricE2E: report.MetricReferenceE2E,
}

// SummarizePair returns the candidate's summary, with the requests of both sides, and the
// reference's metrics that have names of their own.
func SummarizePair(candidate, reference Summary) Summary {
	s := candidate
	s.Metrics = map[string]report.Metric{}
	maps.Copy(s.Metrics, candidate.Metrics)
	for name, ofReference := range referenceNames {
		if m, measured := reference.Metrics[name]; measured {
			s.Metrics[ofReference] = m
		}
	}
	s.Requests.Scheduled += reference.Requests.Scheduled
	s.Requests.OK += reference.Requests.OK
	s.Requests.Failed += reference.Requests.Failed
	s.Requests.Cancelled += reference.Requests.Cancelled
	s.Requests.Unsent += reference.Requests.Unsent
	s.Requests.Failures = slices.Clone(s.Requests.Failures)
	for _, f := range reference.Requests.Failures {
		f.Cause += ", on the reference"
		f.OnReference = true
		s.Requests.Failures = append(s.Requests.Failures, f)
	}
	s.Warnings = slices.Clone(s.Warnings)
	for _, warning := range reference.Warnings {
		if !slices.Contains(candidate.Warnings, warning) {
			s.Warnf("on the reference: %s", warning)
		}
	}
	s.Doubts = slices.Clone(s.Doubts)
	for _, doubt := range reference.Doubts {
		s.Doubtf("on the reference: %s", doubt)
	}
	if s.Requests.Scheduled > 0 {
		s.Notef("the counts of requests are of both servers, and the duration and throughput the candidate's")
	}
	return s
}

// TurnRows returns a report's row for each whole turn: the ratio of each median and of the throughput.
func TurnRows(turns []Turn, launched bool) (rows []report.Round) {
	unit := "turn"
	if launched {
		unit = "launch"
	}
	for i, turn := range turns {
		ratios := map[string]float64{}
		for name, v := range turn.Candidate.Figures {
			reference, ok := turn.Reference.Figures[name]
			stat := figure.Parse(name).Stat
			if ok && (stat == "" || stat == "p50") {
				ratios[name+" ratio"] = v / reference
			}
		}
		if len(ratios) > 0 {
			rows = append(rows, report.Round{Label: fmt.Sprintf("%s %d", unit, i+1), Figures: ratios})
		}
	}
	return rows
}
