package report_test

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

func shown(t *testing.T, terminal report.Terminal, r *report.Report) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, terminal.Write(&b, r))
	require.NoError(t, terminal.WriteSummary(&b, []*report.Report{r}))
	return b.String()
}

func TestABriefReport(t *testing.T) {
	r := &report.Report{
		Name: "TestServing", Check: report.Serving, Verdict: report.Fail, Server: "http://127.0.0.1:1", Commit: "new", Clock: "tuned",
		Baseline: &report.Baseline{Found: true, Commit: "old"}, Requests: report.Requests{Scheduled: 2, OK: 2},
		Totals: report.Totals{OutputTokensPerS: report.Figure(1234.56), RequestsPerS: report.Figure(9.996)},
		Metrics: map[string]report.Metric{
			"ttft_ms": report.Summarize([]float64{12.345, 99.96}), "lifecycle_ready_to_send_ms": report.Summarize([]float64{0.1234}),
			"lifecycle_pickup_to_send_ms": report.Summarize([]float64{0.01}),
		},
		Gates: []report.Gate{{Metric: "ttft_ms", Stat: "p50", Unit: "ms", Result: report.Fail,
			Value: report.Figure(12.345), Baseline: report.Figure(8), Limit: report.Figure(10), DriftPct: report.Figure(54.31)}},
		Notes: []string{"usual", "left out"}, Routine: []string{"usual"}, Warnings: []string{"doubt"}, Reasons: []string{"queue: long"}, Next: []string{"act"},
	}
	assert.Equal(t, `TestServing: FAIL
  server:  http://127.0.0.1:1; revision new; baseline of old, 0s old
  sent:    2 scheduled, 2 ok, 0 failed
  latency: median TTFT 12.3 ms (p99 100)
  served:  1235 tokens/s, 10.0 requests/s
  harness: requests left 0.123 ms after they were due, at p99; tuned clock
  gate             now  baseline    limit   drift  verdict
  ttft_ms p50  12.3 ms   8.00 ms  10.0 ms  +54.3%  FAIL
  note:    left out
  warning: doubt
  why:     queue: long
  next:    act
Summary
  check        verdict  warnings  result
  TestServing  FAIL            1  slower in queue; at worst, ttft_ms p50 is 12.3 ms, +54.3%
`, shown(t, report.Terminal{}, r))

	whole := shown(t, report.Terminal{Verbose: true}, r)
	assert.Contains(t, whole, "usual")
	assert.Contains(t, whole, "lifecycle_pickup_to_send_ms")
}

func TestOnlyVerdictsArePainted(t *testing.T) {
	painted := report.Terminal{Paint: func(_ report.Verdict, text string) string { return "«" + text + "»" }}
	r := newRunMaker().ttft(1.3)
	r.Warnings = []string{"a server says PASS"}
	got := shown(t, painted, r)
	assert.Equal(t, 2+len(r.Gates), strings.Count(got, "«FAIL»"))
	assert.Equal(t, shown(t, report.Terminal{}, r), strings.NewReplacer("«", "", "»", "").Replace(got))

	assert.NotRegexp(t, "[\x1b\r\u202e]|(?m:^::error)", shown(t, painted, newRunMaker().hostile()))
}

func TestResultsCSV(t *testing.T) {
	m := newRunMaker()
	serving, hostile := m.serving(), m.hostile()
	hostile.Commit = "=cmd|' /C calc'!A0"
	hostile.Workload["model"] = "@model"
	var b strings.Builder
	require.NoError(t, report.WriteCSV(&b, []*report.Report{serving, hostile, unmadeRun()}))
	rows, err := csv.NewReader(strings.NewReader(b.String())).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 1+len(serving.Metrics)+len(hostile.Metrics)+1)

	cell := func(row int, column string) string { return rows[row][slices.Index(rows[0], column)] }
	assert.Equal(t, []string{"TestServing", "ttft_ms", "400", "1250"}, []string{cell(1, "name"), cell(1, "metric"), cell(1, "n"), cell(1, "output_tokens_per_s")})
	assert.Equal(t, strconv.FormatFloat(*serving.Metrics["ttft_ms"].P99, 'f', -1, 64), cell(1, "p99"))
	assert.Equal(t, []string{"FAIL", ""}, []string{cell(len(rows)-1, "verdict"), cell(len(rows)-1, "p50")})
	for _, text := range slices.Concat(rows...) {
		assert.NotRegexp(t, `^\s*[=+\-@]|[\r\n\x1b]`, text)
	}
}

func TestPageShowsWhatGotSlower(t *testing.T) {
	m := newRunMaker()
	runs := []*report.Report{m.serving(), m.serving(), m.serving()}
	r := runs[2]
	r.Baseline = &report.Baseline{Found: true, Commit: "c0ffee1"}
	r.Stages = []report.Stage{{Name: "queue", MS: 218, BeforeMS: report.Figure(20)}, {Name: forged, MS: 1}}
	r.Timeline.Load = map[string][]report.Moment{"output_tokens_per_s": r.Timeline.Points, "tpot_ms": r.Timeline.Points}
	page := pageOf(t, runs...)

	header, _, _ := strings.Cut(page, "</header>")
	assert.Regexp(t, `model</span> <b>tiny.*revision</span> <b>c0ffee3.*baseline&#39;s revision</span> <b>c0ffee1`, header)
	plot := func(title string) string {
		_, rest, found := strings.Cut(page, fmt.Sprintf("aria-label=%q", title))
		require.True(t, found, title)
		svg, _, _ := strings.Cut(rest, "</svg>")
		return svg
	}
	assert.Regexp(t, `(?s)>queue<.*>20\.0<.*>218<`, plot("Time spent per stage"))
	assert.Regexp(t, `(?s)>c0ffee1<.*>c0ffee2<.*>c0ffee3<`, plot("Trend over runs"))
	assert.Contains(t, plot("Throughput over the run"), "tokens/s")
	assert.Contains(t, plot("Time per output token over the run"), "seconds")
	assert.Equal(t, strings.Count(page, "<svg"), strings.Count(page, "</svg>"))
}

func TestAHiddenQueueIsNotCalledWire(t *testing.T) {
	m := newRunMaker()
	r := m.serving()
	assert.NotContains(t, pageOf(t, r), "wire")
	assert.Contains(t, shown(t, report.Terminal{Verbose: true}, r), "queue_and_network_ms")

	r.Metrics["server_queue_wait_ms"] = m.metric(5, 0.1)
	assert.Contains(t, pageOf(t, r), "wire_ms")
}
