// Package metrics turns records into figures, and into the lines of requests.jsonl.
// It has no clock and opens no file.
package metrics

import (
	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/remark"
)

// A Summary is what some records come to, with remarks on what makes it doubtful.
type Summary struct {
	Requests report.Requests
	Metrics  map[string]report.Metric
	Totals   report.Totals
	Timeline *report.Timeline

	Objectives []Objective      // of a run under load
	Answers    baseline.Answers // of text under load

	remark.List
}

// Value returns one figure of s, or nil.
func (s Summary) Value(d report.Definition, stat string) *float64 {
	return d.Value(s.Metrics, s.Totals, stat)
}

// A LoadRound is one round under load.
type LoadRound struct {
	Figures map[string]float64 // its own, by the names of their stored series
	Answers baseline.Answers   // its own; zero for audio
	Host    baseline.Host      // before and after it; zero if that was not read
	Pooled  Summary            // of this round and those before it
}

// NewLoadRound returns a round from its own summary, and that of all rounds so far.
func NewLoadRound(own, pooled Summary) LoadRound {
	return LoadRound{Figures: own.StoredFigures(), Answers: own.Answers, Pooled: pooled}
}

// LoadRows returns a report's row for each round.
func LoadRows(rounds []LoadRound) (rows []report.Round) {
	for i, round := range rounds {
		rows = append(rows, roundRow(i+1, round.Figures))
	}
	return rows
}

// smallestMS stands for a gap of 0, between chunks that shared a read.
const smallestMS = 0.001

// StoredFigures returns what a golden file keeps of a round under load.
func (s Summary) StoredFigures() map[string]float64 {
	figures := map[string]float64{}
	for _, d := range report.Catalog() {
		if d.Name == report.TotalRequestsPerS && s.Totals.OutputTokensPerS != nil {
			continue // it is the throughput only of audio, which has no tokens
		}
		for _, series := range d.Stored {
			if v := s.Value(d, series.Stat); v != nil {
				figures[series.Name] = max(*v, smallestMS)
			}
		}
	}
	return figures
}
