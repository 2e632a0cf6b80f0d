package compare_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/cmd/tare/internal/compare"
	"github.com/tarebench/tare/fidelity/report"
	_ "github.com/tarebench/tare/internal/settings"
)

// A side gives, for figures such as "ttft_ms/256 p50", the value in each run.
type side map[string][]float64

func newRun(name string, check report.Check, minute int) *report.Report {
	r := &report.Report{
		Name: name, Check: check, Verdict: report.Pass, Machine: "box", Clock: "tuned", Dir: "run",
		Time: time.Unix(int64(60*minute), 0), Metrics: map[string]report.Metric{}, Workload: map[string]string{"model": "tiny"},
		Requests: report.Requests{Scheduled: 100, OK: 100},
	}
	if check == report.Preflight {
		r.Requests.Pairing = &report.Pairing{Paired: 100}
	}
	return r
}

// set gives r a figure, with the gate that a preflight has on it.
func set(r *report.Report, figure string, v float64) {
	name, stat, _ := strings.Cut(figure, " ")
	m := r.Metrics[name]
	switch stat {
	case "p50":
		m.P50 = &v
	case "p90":
		m.P90 = &v
	case "p99":
		m.P99 = &v
	default:
		r.Gates = append(r.Gates, report.Gate{Metric: name, Value: &v})
		if name == "output_tokens_per_s" {
			r.Totals.OutputTokensPerS = &v
		}
		return
	}
	r.Metrics[name] = m
	g := report.Gate{Metric: name, Stat: stat, Value: &v, Limit: report.Figure(5), Blames: "harness"}
	switch {
	case r.Check != report.Preflight || stat != "p99":
		return
	case strings.HasPrefix(name, "server_"):
		g.Blames = "mock"
	case name == "lifecycle_ready_to_send_ms":
		g.Limit = report.Figure(10)
	case !strings.HasSuffix(name, "_delivery_ms"):
		return
	}
	r.Gates = append(r.Gates, g)
}

// runs returns the runs of s, at every other minute from start.
func (s side) runs(name string, check report.Check, start int) []*report.Report {
	var runs []*report.Report
	for figure, values := range s {
		for i, v := range values {
			if i == len(runs) {
				runs = append(runs, newRun(name, check, start+2*i))
			}
			set(runs[i], figure, v)
		}
	}
	return runs
}

func around(v float64, n int) []float64 {
	values := []float64{1, 0.99, 1.01, 1, 1.005, 0.995}[:n]
	for i := range values {
		values[i] *= v
	}
	return values
}

func compared(t *testing.T, before, after []*report.Report) (*compare.Result, string) {
	t.Helper()
	res, err := compare.Runs(before, after)
	require.NoError(t, err)
	var b strings.Builder
	require.NoError(t, res.WriteText(&b))
	return res, b.String()
}

func assertReading(t *testing.T, check compare.Check, figure string, want compare.Reading, note string) {
	t.Helper()
	for _, c := range check.Changes {
		if strings.TrimSpace(c.Metric+" "+c.Stat) == figure {
			assert.Equal(t, want, c.Reading, "%s %s", figure, c.Notes)
			assert.Contains(t, strings.Join(c.Notes, "; "), note, figure)
			return
		}
	}
	t.Errorf("no figure %s in %s, refused for %q", figure, check.Name, check.Refusals)
}

// The medians, and the runs of chat's response delivery, are those that Veeksha
// published for a change to its dispatcher. The other runs are made up around them.
func TestPublishedComparison(t *testing.T) {
	before := append(side{
		"server_ttfc_abs_error_ms p99": around(1.161, 4), "server_tpoc_abs_error_ms p99": around(1.018, 4),
		"lifecycle_ready_to_send_ms p99": {5100, 5600, 5300, 5372}, "lifecycle_ready_to_send_ms p50": {6.4, 5.9, 7.1, 6.464},
		"lifecycle_dispatch_to_pickup_ms p99": around(5200, 4), "lifecycle_pickup_to_send_ms p99": around(100, 4),
		"request_delivery_ms p99": {4500, 4200, 4900, 4554}, "response_delivery_ms p99": {963.6, 982.1, 964.8, 972.9},
	}.runs("chat", report.Preflight, 0), side{
		"request_delivery_ms p99": {130, 205, 150, 168.64}, "response_delivery_ms p99": {0.55, 0.52, 0.59, 0.558},
	}.runs("tts", report.Preflight, 0)...)
	after := append(side{
		"server_ttfc_abs_error_ms p99": around(1.174, 5), "server_tpoc_abs_error_ms p99": around(1.062, 5),
		"lifecycle_ready_to_send_ms p99": {563, 510, 640, 590, 540}, "lifecycle_ready_to_send_ms p50": {21.19, 19, 24, 20, 22},
		"lifecycle_dispatch_to_pickup_ms p99": around(400, 5), "lifecycle_pickup_to_send_ms p99": around(150, 5),
		"request_delivery_ms p99": {2681, 2500, 2900, 2600, 2750}, "response_delivery_ms p99": {0.787, 1537, 2098, 1634, 1736},
	}.runs("chat", report.Preflight, 100), side{
		"request_delivery_ms p99": {190.36, 145, 230, 170, 200}, "response_delivery_ms p99": {0.83, 0.78, 0.9, 0.81, 0.85},
	}.runs("tts", report.Preflight, 100)...)

	res, text := compared(t, before, after)
	require.Empty(t, res.Refused())
	chat, tts := res.Checks[0], res.Checks[1]
	assertReading(t, chat, "server_ttfc_abs_error_ms p99", compare.Neutral, "")
	assertReading(t, chat, "lifecycle_ready_to_send_ms p99", compare.Better, "its gate still fails; the stage that moved most is lifecycle_dispatch_to_pickup_ms")
	assertReading(t, chat, "lifecycle_ready_to_send_ms p50", compare.Worse, "the middle paid for the tail")
	assertReading(t, chat, "request_delivery_ms p99", compare.Better, "")
	assertReading(t, chat, "response_delivery_ms p99", compare.Inconclusive, "two clusters")
	assertReading(t, tts, "request_delivery_ms p99", compare.Neutral, "inside the spread")
	assertReading(t, tts, "response_delivery_ms p99", compare.Worse, "far below its limit of 5")
	for _, want := range []string{"5336 to 563, 9.5 times better", "4527 to 2681, 1.7 times better", "0.787 1537  2098  1634  1736", "REGRESSION in 1 figure.\n"} {
		assert.Contains(t, text, want)
	}
}

func TestReadings(t *testing.T) {
	const ttft, delivery = "ttft_ms/256 p50", "response_delivery_ms p99"
	for name, tc := range map[string]struct {
		check         report.Check
		figure        string
		before, after []float64
		want          compare.Reading
		note          string
		regressed     bool
	}{
		"rise":                  {report.TTFT, ttft, around(100, 6), around(130, 6), compare.Worse, "", true},
		"rise with stalls":      {report.TTFT, ttft, around(100, 6), []float64{130, 400, 131, 900, 129, 410}, compare.Worse, "", true},
		"gain":                  {report.TTFT, ttft, around(130, 6), around(100, 6), compare.Better, "", false},
		"equal":                 {report.TTFT, ttft, []float64{5, 5, 5, 5}, []float64{5, 5, 5, 5}, compare.Neutral, "", false},
		"within the limit":      {report.TTFT, ttft, around(1000, 6), around(1025, 6), compare.Neutral, "", false},
		"under the noise floor": {report.TTFT, ttft, around(1, 6), around(2.5, 6), compare.Neutral, "", false},
		"two clusters":          {report.TTFT, ttft, around(100, 6), []float64{100, 150, 101, 151, 149, 99}, compare.Inconclusive, "two clusters", false},
		"one stall before":      {report.TTFT, ttft, []float64{100, 101, 200, 99, 100, 102}, around(130, 6), compare.Inconclusive, "overlap", false},
		"too few":               {report.TTFT, ttft, around(100, 3), around(200, 6), compare.Inconclusive, "4 a side are needed", false},
		"far below":             {report.Preflight, delivery, around(0.2, 6), around(2, 6), compare.Worse, "far below", false},
		"near the limit":        {report.Preflight, delivery, around(0.2, 6), around(4, 6), compare.Worse, "", true},
		"backlog":               {report.Preflight, delivery, around(900, 6), around(1600, 6), compare.Inconclusive, "far over", false},
		"less throughput":       {report.Serving, "output_tokens_per_s", around(1000, 6), around(800, 6), compare.Worse, "", true},
		"short gaps":            {report.Serving, "itl_ms p50", around(5, 6), around(6.5, 6), compare.Worse, "", true},
		"more capacity":         {report.Capacity, "capacity", []float64{200, 200, 200, 200}, []float64{400, 400, 400, 400}, compare.Better, "", false},
		"new failures":          {report.Serving, "failed_fraction", around(0, 4), around(0.2, 4), compare.Worse, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			res, _ := compared(t, side{tc.figure: tc.before}.runs("T", tc.check, 0), side{tc.figure: tc.after}.runs("T", tc.check, 1))
			assertReading(t, res.Checks[0], tc.figure, tc.want, tc.note)
			assert.Equal(t, tc.regressed, res.Regressed())
		})
	}
}

func steadySides(check report.Check, figure string, before, after float64) (b, a []*report.Report) {
	return side{figure: around(before, 6)}.runs("T", check, 0), side{figure: around(after, 6)}.runs("T", check, 1)
}

func TestToleranceFollowsTheSettings(t *testing.T) {
	before, after := steadySides(report.TTFT, "ttft_ms/256 p50", 100, 130)
	after[5].Settings = map[string]string{"ttft.median_limit_pct": "40"}
	res, text := compared(t, before, after)
	assert.False(t, res.Regressed())
	assert.True(t, strings.HasSuffix(text, "\nNo regression.\n"), text)
}

func TestAStallInTheNewestRunHidesNoRegression(t *testing.T) {
	before, after := steadySides(report.Preflight, "request_delivery_ms p99", 1, 8)
	after[5].Verdict, after[5].Gates[0].Blames = report.Inconclusive, "host"
	res, text := compared(t, before, after)
	assert.True(t, res.Regressed(), text)
}

func TestRefusals(t *testing.T) {
	for cause, spoil := range map[string]func(*report.Report){
		`another machine: "box" in BEFORE/run, but "other" in AFTER/run`: func(r *report.Report) { r.Machine = "other" },
		"another workload (model)":                                       func(r *report.Report) { r.Workload["model"] = "large" },
		"another workload (extra)":                                       func(r *report.Report) { r.Workload["extra"] = "1" },
		"another clock":                                                  func(r *report.Report) { r.Clock = "portable" },
		"another version of definitions":                                 func(r *report.Report) { r.Definitions++ },
		"unpaired requests: 99 of 100 paired":                            func(r *report.Report) { r.Requests.Pairing.Paired-- },
		"the mock was late: server_tpoc":                                 func(r *report.Report) { set(r, "server_tpoc_abs_error_ms p99", 5) },
		"the mock was late: the verdict":                                 func(r *report.Report) { r.Verdict = report.ServerAtCapacity },
	} {
		before, after := steadySides(report.Preflight, "request_delivery_ms p99", 1, 8)
		spoil(after[2])
		res, text := compared(t, before, after)
		assert.Len(t, res.Refused(), 1, cause)
		assert.False(t, res.Regressed(), cause)
		assert.Contains(t, text, cause)
	}

	before, after := steadySides(report.Preflight, "server_tpoc_abs_error_ms p99", 0.2, 4.5)
	_, text := compared(t, before, after)
	assert.Contains(t, text, "the mock kept time differently")
}

func TestWhichRunsCount(t *testing.T) {
	before, after := steadySides(report.TTFT, "ttft_ms/256 p50", 100, 130)
	for _, r := range after {
		r.Verdict = report.Fail
	}
	after[0].Shards = []report.Shard{{Count: 2}}
	unmade := &report.Report{Name: "T", Verdict: report.Fail, Reasons: []string{"connection refused"}}
	res, text := compared(t, before, append(after, unmade, newRun("Other", report.TTFT, 0)))
	assert.True(t, res.Regressed(), "a run that failed its own gate is data")
	assert.Equal(t, 5, res.Checks[0].After)
	for _, want := range []string{"one shard", "measured nothing (connection refused)", "Other ran only in AFTER"} {
		assert.Contains(t, text, want)
	}

	after[1].Aborted, after[1].Reasons = true, []string{"interrupted"}
	after[2].Shards = make([]report.Shard, 2)
	res, text = compared(t, before, append(after, after[2]))
	assert.Equal(t, 4, res.Checks[0].After)
	assert.Contains(t, text, "did not finish (interrupted)")
	assert.Contains(t, text, "merged before")

	res, _ = compared(t, before, []*report.Report{unmade})
	assert.Equal(t, []string{"T: AFTER has no whole run that measured anything"}, res.Refused())
}

func TestHostileNamesStayText(t *testing.T) {
	const name = "::error::x\x1b[2J\nNo regression."
	_, text := compared(t, side{"ttft_ms/\x1b\n p50": around(100, 6)}.runs(name, report.TTFT, 0),
		side{"ttft_ms/\x1b\n p50": around(130, 6)}.runs(name, report.TTFT, 1))
	assert.NotRegexp(t, `(?m)\x1b|^\s*::|^No regression`, text)
	assert.Contains(t, text, "REGRESSION")
}

func TestTheLimitShownIsTheFloorWhereThatIsMore(t *testing.T) {
	s := side{"ttft_ms/256 p50": around(2, 6), "ttft_ms/4096 p50": around(900, 6)}
	_, text := compared(t, s.runs("TestTTFT/cold", report.TTFT, 0), s.runs("TestTTFT/cold", report.TTFT, 1))
	assert.Regexp(t, `after +2 +1 +\+2 +neutral`, text)
	assert.Regexp(t, `after +900 +1 +\+3% +neutral`, text)
}
