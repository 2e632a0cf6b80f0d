package regress

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// TTFT judges the gates that send one request at a time.
type TTFT struct {
	Lengths        []int // rising
	Repeats        int
	Warm           bool
	Paired         bool  // it compares with the reference side, and has no Baseline
	Launches       Turns // the rule, if each round has its own launch of the servers
	Limits         Limits
	BaselineRounds int // of a new baseline
	MaxRounds      int // to confirm a slowdown
	Baseline       Baseline
	CountHint      string // ends a sentence with how to make the server count cached tokens
}

// Judge is a Judge of rounds in which no request failed.
func (j TTFT) Judge(rounds []metrics.Sequence, last bool) Decision {
	cache := j.judgeCache(rounds)
	var d Decision
	switch {
	case j.Launches.Launched:
		d = j.judgeLaunches(rounds, last)
	case j.Paired:
		d = j.judgePairs(rounds, last)
	case j.Baseline.File != nil:
		d = j.judgeSeries(rounds, last)
	case cache.Verdict == report.Pass || j.Baseline.Required && !j.Baseline.Recording():
		d = j.Baseline.decideWithoutFile()
		j.concludeRecording(&d, rounds, last)
	}
	d.Gates = append(d.Gates, cache.Gates...)
	d.Add(cache.List)
	if dropped := judgeDropped(rounds); dropped.Verdict == report.Fail {
		d.Verdict = report.Fail
		d.Gates = append(d.Gates, dropped.Gates...)
		d.Reasons = slices.Concat(dropped.Reasons, cache.Reasons)
		d.Advice = nil
		return d
	}
	if cache.Verdict == report.Pass {
		return d
	}
	d.Reasons = append(cache.Reasons, d.Reasons...)
	if d.Verdict != report.Fail {
		d.Verdict = cache.Verdict
	}
	d.Advice = []remark.Advice{remark.Rerun("check the server's prefix cache and its flags, and then")}
	return d
}

func judgeDropped(rounds []metrics.Sequence) (d Decision) {
	dropped, requests := 0, 0
	for _, round := range rounds {
		requests += len(round)
		for i := range round {
			if round[i].Dropped {
				dropped++
			}
		}
	}
	d.addDropped(dropped, requests, 0)
	return d
}

func (j TTFT) judgeSeries(rounds []metrics.Sequence, last bool) Decision {
	series, hosts := make([]Series, len(j.Lengths)), hostsOf(rounds)
	for i, length := range j.Lengths {
		name := baseline.TTFTSeries(length)
		series[i].Stored = storedRuns(j.Baseline.File.History(name))
		series[i].Host = HostChangeOf(j.Baseline.File.Host(name), hosts)
		for _, round := range rounds {
			series[i].Rounds = append(series[i].Rounds, round.TTFTs(length, metrics.Candidate))
		}
	}
	outcome, findings := Golden(series, j.Limits, false)
	if last {
		for i := range series {
			if outcome == Pass {
				series[i].Allowed = j.MaxRounds
			}
		}
		outcome, findings = Golden(series, j.Limits, true)
	}
	return decideAgainstBaseline(outcome, j.gates(findings, "ms"), report.Paired)
}

func hostsOf(rounds []metrics.Sequence) (hosts []baseline.Host) {
	for _, round := range rounds {
		hosts = append(hosts, round.Host())
	}
	return knownHosts(hosts)
}

func (j TTFT) concludeRecording(d *Decision, rounds []metrics.Sequence, last bool) {
	if !j.Baseline.Recording() {
		return
	}
	e := j.Entry(rounds, nil)
	r := recording{rounds: len(rounds), usual: j.BaselineRounds, hosts: e.Host}
	for _, name := range j.SeriesNames() {
		r.drifts = append(r.drifts, drift{name + " p50", medians(e.Series[name]), j.Limits.MedianPct, stats.Millis(j.Limits.Floor)})
	}
	j.Baseline.File = e.asFile()
	r.conclude(d, last, func() []report.Gate { return j.judgeSeries(rounds, true).Gates })
}

func (j TTFT) judgePairs(rounds []metrics.Sequence, last bool) Decision {
	series := make([]PairedRounds, len(j.Lengths))
	for i, length := range j.Lengths {
		for _, round := range rounds {
			series[i] = append(series[i], pairsIn(round, length))
		}
	}
	outcome, findings := Paired(series, j.Limits, last)
	d := decide(outcome, j.gates(findings, "ratio"))
	switch d.Verdict {
	case report.Fail:
		d.Advise(remark.Rerun("find what made url slower than against, and then"))
	case report.Inconclusive:
		d.Advise(morePairs(j.Repeats))
	}
	return d
}

func (j TTFT) judgeLaunches(rounds []metrics.Sequence, last bool) Decision {
	var comparisons []Comparison
	for _, length := range j.Lengths {
		median := Comparison{LimitPct: j.Limits.MedianPct, Floor: stats.Millis(j.Limits.Floor)}
		p90 := Comparison{LimitPct: j.Limits.P90Pct, Floor: median.Floor}
		for _, round := range rounds {
			candidate := stats.OfDurations(round.TTFTs(length, metrics.Candidate))
			reference := stats.OfDurations(round.TTFTs(length, metrics.Reference))
			median.Candidate = append(median.Candidate, candidate.Percentile(50))
			median.Reference = append(median.Reference, reference.Percentile(50))
			p90.Candidate = append(p90.Candidate, candidate.Percentile(90))
			p90.Reference = append(p90.Reference, reference.Percentile(90))
		}
		comparisons = append(comparisons, median, p90)
	}
	outcome, figures := j.Launches.Judge(comparisons, last)
	var findings []Finding
	for pair := range slices.Chunk(figures, 2) {
		findings = append(findings, Finding{Median: pair[0], P90: pair[1]})
	}
	return j.Launches.advise(decide(outcome, j.gates(findings, "ratio")))
}

// pairsIn returns the repeats of one length in which both sides gave a token.
func pairsIn(round metrics.Sequence, length int) (pairs []Pair) {
	references := map[int]time.Duration{}
	for t := range metrics.Measured(length, metrics.Reference, round) {
		references[t.Repeat] = metrics.TTFT(&t.Record)
	}
	for t := range metrics.Measured(length, metrics.Candidate, round) {
		if reference, ok := references[t.Repeat]; ok {
			pairs = append(pairs, Pair{Candidate: metrics.TTFT(&t.Record), Reference: reference})
		}
	}
	return pairs
}

// morePairs advises four times the pairs, as far as the settings allow.
func morePairs(repeats int) remark.Advice {
	const maxRepeats = 200
	if repeats >= maxRepeats {
		return remark.Rerun("the servers differ by about the limit, or the noise is too large; on a quieter machine")
	}
	return remark.Rerun("take more pairs", remark.Setting{Name: "ttft.repeats", Value: strconv.Itoa(min(4*max(repeats, 3), maxRepeats))})
}

// gates returns the rows of findings, of which there is one for each length.
func (j TTFT) gates(findings []Finding, unit string) (gates []report.Gate) {
	for i, f := range findings {
		gate := func(stat string) report.Gate {
			length := j.Lengths[i]
			return report.Gate{Metric: report.AtLength(report.MetricTTFT, length), Stat: stat, Unit: unit, Stage: fmt.Sprintf("at %d tokens", length)}
		}
		if f.Fastest != nil {
			gates = append(gates, f.Fastest.with(gate("min")))
		}
		gates = append(gates, f.Median.with(gate("p50")), f.P90.with(gate("p90")))
	}
	return gates
}

// SeriesNames returns the series that a golden file must hold.
func (j TTFT) SeriesNames() (names []string) {
	for _, length := range j.Lengths {
		names = append(names, baseline.TTFTSeries(length))
	}
	return names
}

// Entry returns what a golden file keeps of rounds.
func (j TTFT) Entry(rounds []metrics.Sequence, prompts map[string]baseline.Prompt) Entry {
	series := map[string]baseline.Rounds{}
	for _, length := range j.Lengths {
		name := baseline.TTFTSeries(length)
		for _, round := range rounds {
			series[name] = append(series[name], stats.OfDurations(round.TTFTs(length, metrics.Candidate)))
		}
	}
	return Entry{Prompts: prompts, Series: series, Host: hostsOf(rounds), Improved: j.improved}
}

// improved returns the rounds of a lasting improvement in a stored series, if it has one.
func (j TTFT) improved(series string, history []baseline.Rounds) (rounds baseline.Rounds) {
	if !slices.Contains(j.SeriesNames(), series) {
		return nil
	}
	for _, round := range (Series{Stored: storedRuns(history)}).Improved(j.Limits) {
		rounds = append(rounds, stats.OfDurations(round))
	}
	return rounds
}

func storedRuns(history []baseline.Rounds) [][]Round {
	runs := make([][]Round, len(history))
	for i, rounds := range history {
		for _, values := range rounds {
			round := make(Round, len(values))
			for k, ms := range values {
				round[k] = stats.FromMillis(ms)
			}
			runs[i] = append(runs[i], round)
		}
	}
	return runs
}
