package regress

import (
	"slices"
	"strconv"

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
	Long           bool  // its samples take too long to look for rare ones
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
	r := recording{rounds: len(rounds), usual: j.BaselineRounds, hosts: e.Host, limits: j.Limits}
	requests := 0
	for _, length := range j.Lengths {
		s := samplesOf(rounds, length, metrics.Candidate)
		r.courses = append(r.courses, course{keyAt(length, "p50"), s.byRound("p50")})
		requests += stats.Len(s)
	}
	r.short = !j.Long && requests < baselineRequests
	j.Baseline.File = e.asFile()
	r.conclude(d, last, func() []report.Gate { return j.judgeSeries(rounds, true).Gates })
}

func (j TTFT) adviseOnPairs(d Decision) Decision {
	switch d.Verdict {
	case report.Fail:
		d.Advise(remark.Rerun("find what made url slower than against, and then"))
	case report.Inconclusive:
		d.Advise(morePairs(j.Repeats))
	}
	return d
}

// morePairs advises four times the pairs, as far as the settings allow.
func morePairs(repeats int) remark.Advice {
	const maxRepeats = 200
	if repeats >= maxRepeats {
		return remark.Rerun("the servers differ by about the limit, or the noise is too large; on a quieter machine")
	}
	return remark.Rerun("take more pairs", remark.Setting{Name: "ttft.repeats", Value: strconv.Itoa(min(4*max(repeats, 3), maxRepeats))})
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
func (j TTFT) improved(series string, history []baseline.Rounds) baseline.Rounds {
	i := slices.Index(j.SeriesNames(), series)
	if i < 0 {
		return nil
	}
	return j.Limits.improved(keyAt(j.Lengths[i], "p50"), history)
}
