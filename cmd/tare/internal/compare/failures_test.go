package compare_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/cmd/tare/internal/compare"
	"github.com/tarebench/tare/fidelity/report"
)

func lastLine(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return lines[len(lines)-1]
}

func abort(cause report.AbortCause, reason string) func(*report.Report) {
	return func(r *report.Report) {
		r.Aborted = true
		r.Verdict = report.Fail
		r.Reasons = []string{reason}
		r.AbortCause = cause
	}
}

func neverStart(cause report.AbortCause, reason string) func(*report.Report) {
	return func(r *report.Report) {
		*r = report.Report{Name: r.Name, Check: r.Check, Time: r.Time}
		abort(cause, reason)(r)
	}
}

func lose(n int, cause string) func(*report.Report) {
	return func(r *report.Report) {
		r.Requests.OK -= n
		r.Requests.Failed = n
		r.Requests.Failures = []report.Failure{{Cause: cause, Count: n, Example: cause + ": no"}}
	}
}

func editAll(runs []*report.Report, edit func(*report.Report)) {
	for _, r := range runs {
		edit(r)
	}
}

func TestWhichFailuresCount(t *testing.T) {
	for name, tc := range map[string]struct {
		edit   func(*report.Report)
		counts bool
	}{
		"an error":          {abort(report.AbortServerFailed, "a request failed"), true},
		"misleading words":  {abort(report.AbortServerExited, "its output ends in: interrupted: context canceled"), true},
		"a crash at first":  {neverStart(report.AbortServerExited, "it ended"), true},
		"never ready":       {neverStart(report.AbortServerFailed, "it is not ready"), true},
		"it would not stop": {abort(report.AbortNotStopped, "it still runs"), true},
		"some requests":     {lose(5, "http 500"), true},
		"all requests":      {lose(100, "incomplete answer"), true},

		"one request in 100": {lose(1, "http 500"), false},
		"a signal":           {abort(report.AbortInterrupted, "a request failed: http 500: no"), false},
		"the time limit":     {abort(report.AbortTimeLimit, "no time"), false},
		"a wrong setting":    {neverStart(report.AbortSetup, "out of range"), false},
		"its own host":       {abort(report.AbortHost, "no files"), false},
		"a wrong key":        {lose(100, "http 401"), false},
		"another model": {func(r *report.Report) {
			abort(report.AbortServerFailed, "a warm-up request failed: http 404: no such model")(r)
			r.Workload["model"] = "tiyn"
		}, false},
	} {
		for _, check := range []report.Check{report.TTFT, report.Long, report.Paired, report.Serving, report.PairedServing} {
			before, after := steadySides(check, "ttft_ms p50", 100, 100)
			editAll(after[:2], tc.edit)
			res, text := compared(t, before, after)
			assert.Equal(t, tc.counts, res.Regressed(), "%s\n%s", name, text)
			assert.Equal(t, tc.counts, strings.Contains(text, "in 2 of 6 runs after, and 0 of 6 before"), name)
		}
	}
}

func TestFailuresAreComparedWithThoseBefore(t *testing.T) {
	crash := abort(report.AbortServerFailed, "a request failed: http 500: no")
	for _, tc := range []struct {
		before, after int
		last          string
	}{
		{0, 1, "REGRESSION: the server fails in 1 test."},
		{0, 6, "REGRESSION: the server fails in 1 test."},
		{1, 5, "REGRESSION: the server fails in 1 test."},
		{1, 2, "INCONCLUSIVE: the server may fail more often"},
		{2, 2, "No regression."},
		{2, 0, "No regression."},
		{6, 6, "REFUSED"},
	} {
		before, after := steadySides(report.TTFT, "ttft_ms/256 p50", 100, 100)
		editAll(before[:tc.before], crash)
		editAll(after[:tc.after], crash)
		_, text := compared(t, before, after)
		assert.Contains(t, lastLine(text), tc.last, text)
	}

	before, after := steadySides(report.Serving, "ttft_ms p50", 100, 100)
	editAll(before, lose(5, "http 429"))
	editAll(after[:2], crash)
	res, text := compared(t, before, after)
	assert.True(t, res.Regressed(), text)
}

func TestRunsThatCouldNotBeMadeAreNoProofOfHealth(t *testing.T) {
	for _, cause := range []report.AbortCause{report.AbortTimeLimit, report.AbortSetup, report.AbortHost, report.AbortReference, "of a later release"} {
		before, after := steadySides(report.Serving, "ttft_ms p50", 100, 100)
		editAll(after[:2], neverStart(cause, "no"))
		res, text := compared(t, before, after)
		assert.Equal(t, compare.Inconclusive, res.Checks[0].Failures.Reading, cause)
		assert.Contains(t, lastLine(text), "INCONCLUSIVE", cause)

		editAll(before[:2], neverStart(cause, "no"))
		_, text = compared(t, before, after)
		assert.Equal(t, "No regression.", lastLine(text), cause)
	}
}

func TestPairedRunsAreJudgedByTheirRatios(t *testing.T) {
	runs := func(ms, ratio float64, start int) []*report.Report {
		runs := side{"tpot_ms p50": around(ms, 6)}.runs("T", report.PairedServing, start)
		for i, v := range around(ratio, 6) {
			runs[i].Gates = []report.Gate{{Metric: report.MetricTPOT, Stat: "p50", Unit: "ratio", Value: &v, Limit: new(1.1)}}
		}
		return runs
	}
	for _, c := range []struct {
		ms, ratio float64
		last      string
	}{{10, 1, "No regression"}, {28, 2.8, "REGRESSION"}, {10, 2.8, "REGRESSION"}, {28, 1, "INCONCLUSIVE"}} {
		_, text := compared(t, runs(10, 1, 0), runs(c.ms, c.ratio, 1))
		assert.Contains(t, lastLine(text), c.last, text)
	}
}

func TestEveryCheckUnderLoadIsHeldToItsFigures(t *testing.T) {
	for _, traits := range report.Checks() {
		if !traits.UnderLoad || traits.FindsLoad {
			continue
		}
		for name, after := range map[string]float64{"ttft_ms p50": 280, "tpot_ms p50": 280, "e2e_ms p99": 280, "output_tokens_per_s": 40} {
			before, after := steadySides(traits.Check, name, 100, after)
			res, text := compared(t, before, after)
			assert.True(t, res.Regressed(), "%s\n%s", traits.Check, text)
		}
	}
}

func TestALargeButNoisyChangeIsInconclusive(t *testing.T) {
	const ttft = "ttft_ms/256 p50"
	res, text := compared(t, side{ttft: {100, 70, 130, 85, 160, 115}}.runs("T", report.TTFT, 0),
		side{ttft: {150, 90, 200, 120, 240, 140}}.runs("T", report.TTFT, 1))
	assertReading(t, res.Checks[0], ttft, compare.Inconclusive, "overlap")
	assert.Contains(t, lastLine(text), "INCONCLUSIVE: a large change for the worse in 1 figure")
}

func TestTimePerTokenOfAnOlderReleaseIsNotComparedWhereReasoningIsUnseen(t *testing.T) {
	after := side{"tpot_ms p50": around(10, 6)}.runs("T", report.Serving, 1)
	editAll(after, func(r *report.Report) { r.Totals.UnseenTokens = 500 })
	res, _ := compared(t, side{"tpot_ms p50": around(5, 6)}.runs("T", report.Serving, 0), after)
	assertReading(t, res.Checks[0], "tpot_ms p50", compare.Inconclusive, "reasoning that was not streamed")
}

func TestUnlikeAnswers(t *testing.T) {
	runs := func(scale float64, tokens, chunks, start int) []*report.Report {
		runs := side{"itl_ms p50": around(60*scale, 6), "e2e_ms p50": around(900*scale, 6), "output_tokens_per_s": around(500/scale, 6)}.
			runs("T", report.Serving, start)
		editAll(runs, func(r *report.Report) {
			r.Totals.OutputTokens = tokens
			r.Totals.Chunks = chunks
		})
		return runs
	}
	before := runs(1, 3000, 3000, 0)

	res, _ := compared(t, before, runs(2, 3000, 750, 1))
	assertReading(t, res.Checks[0], "itl_ms p50", compare.Inconclusive, "tokens per chunk went from 1 to 4")
	assertReading(t, res.Checks[0], "e2e_ms p50", compare.Worse, "")

	res, _ = compared(t, before, runs(2, 2800, 2700, 1))
	assertReading(t, res.Checks[0], "itl_ms p50", compare.Worse, "")
	assertReading(t, res.Checks[0], "e2e_ms p50", compare.Worse, "")

	res, text := compared(t, before, runs(0.5, 1000, 1000, 1))
	assertReading(t, res.Checks[0], "itl_ms p50", compare.Better, "")
	assertReading(t, res.Checks[0], "e2e_ms p50", compare.Inconclusive, "the work changed: an answer has 30 tokens before and 10 after")
	assertReading(t, res.Checks[0], "output_tokens_per_s", compare.Inconclusive, "the work changed")
	assert.Contains(t, lastLine(text), "INCONCLUSIVE: the work changed")

	steady := runs(2, 3000, 3000, 1)
	editAll(steady, func(r *report.Report) { r.Steady = true })
	res, text = compared(t, before, steady)
	assertReading(t, res.Checks[0], "output_tokens_per_s", compare.Inconclusive, "from before tare measured the steady state")
	assert.Contains(t, lastLine(text), "INCONCLUSIVE")
}
