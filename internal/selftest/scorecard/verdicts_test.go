// Package scorecard_test plays whole checks, with their real scheduler, figures and rules, against a
// simulated server in virtual time, and counts how often the verdict is right.
package scorecard_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/internal/stats"
)

var (
	seeds     = flag.Int("seeds", 0, "trials of each row and check; unset, 2 of a verdict and 1 of a capacity")
	firstSeed = flag.Int("first-seed", 0, "to score a change on seeds that did not shape it")
)

func TestMain(m *testing.M) { testsupport.Main(m) }

// A row is a new build, and what its checks must say of it.
type row struct {
	name   string
	old    build // unless it is the steady one
	build  build
	runner runner
	set    func(*gates.Config)
	stored map[string]float64 // what a release that had no fill stored of the old build; 0 for a series that it lacked

	checks []report.Check
	claims []claim
}

// A claim must hold in at least a share of the trials.
type claim struct {
	words    string
	holds    func(*report.Report) bool
	leastPct float64
}

var neverFails = claim{"no FAIL", func(r *report.Report) bool { return r.Verdict != report.Fail }, 99}

// seldomFails is for a host that stalls so often, on a server so busy, that nearly every round has a queue of its making.
var seldomFails = claim{neverFails.words, neverFails.holds, 97}

func passes(leastPct float64) claim {
	return claim{"PASS", func(r *report.Report) bool { return r.Verdict == report.Pass }, leastPct}
}

func fails(leastPct float64) claim {
	return claim{"FAIL", func(r *report.Report) bool { return r.Verdict == report.Fail }, leastPct}
}

func failsIn(stage string, leastPct float64) claim {
	return claim{"FAIL in " + stage, func(r *report.Report) bool { return r.Verdict == report.Fail && r.Stage == stage }, leastPct}
}

func failsOn(metric string, leastPct float64) claim {
	isIt := func(g report.Gate) bool { return g.Result == report.Fail && g.Metric == metric }
	return claim{"FAIL on " + metric, func(r *report.Report) bool { return slices.ContainsFunc(r.Gates, isIt) }, leastPct}
}

// listsStalls wants the three slowest requests to be stalled ones, each with its id.
func listsStalls(stall time.Duration, leastPct float64) claim {
	return claim{"the stalled requests listed", func(r *report.Report) bool {
		wrong := func(q report.SlowRequest) bool { return q.TTFT < stats.Millis(stall) || q.RequestID == "" }
		return len(r.Slowest) >= 3 && !slices.ContainsFunc(r.Slowest[:3], wrong)
	}, leastPct}
}

func summarySays(words string, leastPct float64) claim {
	return claim{"a summary with " + words, func(r *report.Report) bool {
		var summary strings.Builder
		return report.Terminal{}.WriteSummary(&summary, []*report.Report{r}) == nil && strings.Contains(summary.String(), words)
	}, leastPct}
}

var (
	underLoad = []report.Check{report.Serving, report.PairedServing}
	golden    = []report.Check{report.TTFT, report.Serving}
	allFour   = []report.Check{report.TTFT, report.Paired, report.Serving, report.PairedServing}
)

const ms = time.Millisecond

func shortAnswers(cfg *gates.Config) { cfg.Serving.OutputTokens = 16 }

var rows = []row{
	{name: "is the same", build: steady, checks: allFour, claims: []claim{neverFails, passes(95)}},
	{name: "is the same, and tare's host stalls every 5 s", build: steady, runner: runner{stallEach: 5 * time.Second}, checks: allFour, claims: []claim{neverFails}},
	{name: "is the same, and tare's host stalls every second", build: steady, runner: runner{stallEach: time.Second}, checks: allFour, claims: []claim{neverFails}},
	{name: "is the same at 85% of its capacity, and tare's host stalls every 3 s", build: steady, runner: runner{stallEach: 3 * time.Second}, checks: underLoad, claims: []claim{seldomFails},
		set: func(cfg *gates.Config) {
			shortAnswers(cfg)
			cfg.Serving.Rate, cfg.Serving.Arrival, cfg.Serving.Duration = 42, "constant", 3*time.Second
		}},
	{name: "stalls on every 10th request, and the old one on every 50th", old: steady.stalling(50, 300*ms), build: steady.stalling(10, 300*ms), checks: allFour, claims: []claim{fails(90)}},
	{name: "stalls on every 100th request, as the old one did", old: steady.stalling(100, 300*ms), build: steady.stalling(100, 300*ms), checks: allFour, claims: []claim{neverFails}},
	{name: "takes 15% longer for a token", build: steady.decoding(1.15), checks: underLoad, claims: []claim{failsIn(report.StageDecode, 99)}},
	{name: "does that, and tare's host stalls every 5 s", build: steady.decoding(1.15), runner: runner{stallEach: 5 * time.Second}, checks: underLoad, claims: []claim{fails(90)}},
	{name: "takes 6% longer, under a limit of 3%", build: steady.decoding(1.06), checks: underLoad, claims: []claim{failsOn(report.MetricTPOT, 90)},
		set: func(cfg *gates.Config) { cfg.Limits = map[string]string{"tpot_ms.p50": "3%"} }},
	{name: "stalls for 300 ms on every 50th request", build: steady.stalling(50, 300*ms), checks: allFour,
		claims: []claim{failsOn(report.TotalSlowFraction, 90), listsStalls(300*ms, 90)}},
	{name: "stalls for 100 ms on every 30th, in small rounds", build: steady.stalling(30, 100*ms), checks: allFour,
		claims: []claim{failsOn(report.TotalSlowFraction, 90), listsStalls(100*ms, 90)},
		set: func(cfg *gates.Config) {
			shortAnswers(cfg)
			cfg.Serving.NumRequests = 8
			cfg.TTFT.PromptLengths = []int{256}
		}},
	{name: "has 9% less throughput, and the stall on every 50th", build: steady.slower(1.1).stalling(50, 300*ms), checks: underLoad, claims: []claim{fails(99)}},
	{name: "stops all streams for 100 ms every 3 s", build: steady.freezing(3*time.Second, 100*ms), checks: underLoad, claims: []claim{failsOn(report.TotalLongGapFraction, 90)}},
	{name: "does that, with answers of 16 tokens", build: steady.freezing(3*time.Second, 100*ms), set: shortAnswers, checks: underLoad, claims: []claim{failsOn(report.TotalLongGapFraction, 90)}},
	{name: "gets slower round after round", build: steady.slowing(0.002), checks: allFour, claims: []claim{fails(99)}},
	{name: "is remote and 40% slower, on a runner with a slower CPU", build: steady.slower(1.4), runner: runner{slowerCPU: 0.5},
		set: func(cfg *gates.Config) { cfg.Target = "remote" }, checks: golden, claims: []claim{fails(99)}},
	{name: "is three times as slow, in a search by concurrency", build: steady.slower(3), checks: []report.Check{report.Search},
		set: func(cfg *gates.Config) { cfg.Search.By, cfg.Search.Step = "concurrency", 5*time.Second }, claims: []claim{failsOn(report.TotalOutputTokensPerS, 99)}},
	{name: "is the same, in that search", build: steady, checks: []report.Check{report.Search},
		set: func(cfg *gates.Config) { cfg.Search.By, cfg.Search.Step = "concurrency", 5*time.Second }, claims: []claim{neverFails, passes(95)}},
	{name: "is 9% faster", build: steady.slower(1 / 1.09), checks: allFour, claims: []claim{passes(99), summarySays("faster", 90)}},
}

func TestVerdicts(t *testing.T) {
	testsupport.SkipShort(t)
	for _, r := range rows {
		for _, check := range r.checks {
			t.Run(strings.ReplaceAll(r.name, ",", "")+"/"+string(check), func(t *testing.T) {
				t.Parallel()
				r.score(t, check, cmp.Or(*seeds, 2))
			})
		}
	}
}

func (r row) score(t *testing.T, check report.Check, seeds int) {
	var reports []*report.Report
	verdicts, requests := map[report.Verdict]int{}, 0
	for seed := range seeds {
		result := r.trial(t, check, seed+*firstSeed)
		reports = append(reports, result)
		verdicts[result.Verdict]++
		requests += result.Requests.Scheduled
	}
	line := fmt.Sprintf("| %s | %s | %d | %d | %d | %d |", r.name, check, verdicts[report.Pass], verdicts[report.Inconclusive], verdicts[report.Fail], requests/seeds)
	t.Log(line)
	for _, c := range r.claims {
		wrong := slices.DeleteFunc(slices.Clone(reports), c.holds)
		if !assert.LessOrEqual(t, len(wrong), mostWrong(seeds, c.leastPct), "want %s in %g%%", c.words, c.leastPct) {
			t.Log("for example:", wrong[0].Verdict, wrong[0].Reasons)
		}
	}
}

// mostWrong returns in how many of some seeds a claim may fail.
func mostWrong(seeds int, leastPct float64) int {
	most := int(math.Round(float64(seeds) * (100 - leastPct) / 100))
	if leastPct < 99 {
		return max(most, 1) // which a few seeds may well meet
	}
	return most
}
