// Package metrics turns records into figures, and into the lines of requests.jsonl.
// It has no clock and opens no file.
package metrics

import (
	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
)

// A Summary is what some records come to, with remarks on what makes it doubtful.
type Summary struct {
	Requests report.Requests
	Metrics  map[string]report.Metric
	Totals   report.Totals
	Timeline *report.Timeline
	Rampup   *report.Requests
	Window   *report.Window
	Groups   []report.Group
	Replicas []report.Replica
	Moved    []report.MovedFigure
	Slowest  map[string][]report.SlowRequest // by ttft_ms, and under load by itl_ms and e2e_ms too

	Objectives []Objective      // of a run under load
	Answers    baseline.Answers // of text under load

	remark.List
	Unfit bool // for a baseline: another model answered, or users were missing

	axis  axis      // of Timeline
	spans []stretch // under load: the measured time of each round
}

// Figure returns a statistic of a metric, or a total, or 0 if s does not have it.
func (s Summary) Figure(name, stat string) float64 {
	if v := report.Define(name).Value(s.Metrics, s.Totals, stat); v != nil {
		return *v
	}
	return 0
}

// A LoadRound is one round under load.
type LoadRound struct {
	Figures map[string]float64 // its own, by the names of their stored series
	Answers baseline.Answers   // its own; zero for audio
	Host    baseline.Host      // before and after it; zero if that was not read
	Pooled  Pooled             // of this round and those before it

	// Waits holds, by metric, each request's time to its first output and its longest gap.
	Waits map[string][]Wait
	// Net holds Figures at their best, had tare's host not stood still. It is nil if it did not.
	Net map[string]float64

	IsReadAsEarlier bool // as Load.GateAsEarlier asks, and that has made a difference
}

// Pooled holds what a run under load is held to without a baseline.
type Pooled struct {
	Requests   report.Requests
	Models     []ModelRequests
	Dropped    int
	Objectives []Objective

	Doubts []string // why the server did not serve the load that was asked for, though no request need have failed
}

// LoadRows returns a report's row for each round.
func LoadRows(rounds []LoadRound) (rows []report.Round) {
	for i, round := range rounds {
		rows = append(rows, roundRow(i+1, round.Figures))
	}
	return rows
}
