package regress

import (
	"fmt"
	"math"
	"slices"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
)

// stagesOf sets the times of the named stages beside those before, if there are any. It returns nil unless
// all of now are known.
func stagesOf(names []string, before, now []float64) (stages []report.Stage) {
	if slices.ContainsFunc(now, math.IsNaN) {
		return nil
	}
	for i, name := range names {
		stages = append(stages, report.Stage{Name: name, MS: now[i], BeforeMS: report.Figure(before[i])})
	}
	return stages
}

// Stages splits the median TTFT of the longest prompt, by the line of NameStage.
func (j TTFT) Stages(rounds []metrics.Sequence) []report.Stage {
	before, now := j.byLength(rounds, 50)
	longest := len(j.Lengths) - 1
	if longest == 0 {
		return stagesOf([]string{firstTokenStage}, before, now)
	}
	split := func(times []float64) []float64 {
		overhead := min(max(fit(j.Lengths, times).fixed, 0), times[longest])
		return []float64{overhead, times[longest] - overhead}
	}
	return stagesOf([]string{report.StageOverhead, fmt.Sprintf("%s, %d tokens", j.perTokenStage(), j.Lengths[longest])}, split(before), split(now))
}

const firstTokenStage = "to first token"

// LoadStages splits the median request under load. Its way to the first token is split only where
// both sides have timed requests alone, and all prompts are alike, so that those stand for the rest.
func LoadStages(before, now Profile) []report.Stage {
	timedAlone := now.PromptsAlike && now.AloneMS > 0 && (before.AloneMS > 0 || before.Figures == nil)
	split := func(p Profile) []float64 {
		ttft := p.median(report.MetricTTFT)
		decode := max(p.median(report.MetricE2E)-ttft, 0)
		if !timedAlone {
			return []float64{ttft, decode}
		}
		alone := min(p.AloneMS, ttft)
		overhead := min(p.ShortestMS, alone)
		return []float64{ttft - alone, overhead, alone - overhead, decode}
	}
	if !timedAlone {
		return stagesOf([]string{firstTokenStage, report.StageDecode}, split(before), split(now))
	}
	return stagesOf([]string{report.StageQueue, report.StageOverhead, report.StagePrefill, report.StageDecode}, split(before), split(now))
}

// median is NaN if p does not have the metric.
func (p Profile) median(metric string) float64 {
	if ms := p.figure(metric, "p50"); ms > 0 {
		return ms
	}
	return math.NaN()
}
