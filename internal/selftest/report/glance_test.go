package report_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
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

func TestRoutineNotesAreShownOnlyOnRequest(t *testing.T) {
	r := &report.Report{Name: "T", Verdict: report.Pass, Notes: []string{"usual", "rare"}, Routine: []string{"usual"}}
	brief := shown(t, report.Terminal{}, r)
	assert.NotContains(t, brief, "usual")
	assert.Contains(t, brief, "rare")
	assert.Contains(t, shown(t, report.Terminal{Verbose: true}, r), "usual")
}

func TestABriefReportLeavesOutOnlyTheReasonsThatAreGates(t *testing.T) {
	r := newRunMaker().ttft(1.3)
	r.Reasons = nil
	for i := range r.Gates {
		r.Gates[i].Reason = fmt.Sprintf("reason %d", i)
		r.Reasons = append(r.Reasons, r.Gates[i].Reason)
	}
	r.Reasons = append(r.Reasons, "the host stalled during ttft_ms/256 p50")
	var stored bytes.Buffer // as the page gets it
	require.NoError(t, r.WriteJSON(&stored))
	r = new(report.Report)
	require.NoError(t, json.Unmarshal(stored.Bytes(), r))
	var why []string
	for _, match := range regexp.MustCompile(`why: +(.*)`).FindAllStringSubmatch(shown(t, report.Terminal{}, r), -1) {
		why = append(why, match[1])
	}
	assert.Equal(t, []string{"reason 0", "reason 1", "reason 2", r.Reasons[6], "the table has 3 more"}, why)
}

func TestTheSummaryTakesTheStageFromItsField(t *testing.T) {
	r := newRunMaker().ttft(1.3)
	r.Reasons[0] = "queue: these are a server's words"
	assert.NotContains(t, shown(t, report.Terminal{}, r), "slower in")
	r.Stage = report.StagePrefill
	assert.Contains(t, shown(t, report.Terminal{}, r), "slower in prefill")
}

func TestAFailureThatNoGateHasIsInTheSummary(t *testing.T) {
	r := newRunMaker().ttft(1.01)
	require.Equal(t, report.Pass, r.Verdict)
	r.Verdict = report.Fail
	r.Reasons = []string{"the test failed for a cause of its own"}
	_, summary, _ := strings.Cut(shown(t, report.Terminal{}, r), "Summary")
	assert.Contains(t, summary, r.Reasons[0])
}

func TestAnAbortIsNoSlowdownInAnyForm(t *testing.T) {
	for cause, want := range map[report.AbortCause]string{
		report.AbortInterrupted: "FAIL (interrupted)", report.AbortServerExited: "FAIL (could not be made)",
	} {
		r := newRunMaker().ttft(1.3)
		r.Aborted = true
		r.AbortCause = cause
		r.Stage = report.StagePrefill
		text := shown(t, report.Terminal{Verbose: true}, r)
		assert.Equal(t, 3, strings.Count(text, want), "the first line, the last and the summary")
		assert.NotContains(t, text, "slower in")
		assert.Contains(t, markdownOf(t, r), want)
		assert.Equal(t, 5, strings.Count(pageOf(t, r), want), "the title, the tally, the list, the test and the history")
	}
}

func TestSweepsAreInNumericOrder(t *testing.T) {
	swept := func(subtest, value string) *report.Report {
		return &report.Report{Name: subtest + " " + value, Subtest: subtest, Sweep: []report.Swept{{Setting: "rate", Value: value}}}
	}
	for _, want := range [][]*report.Report{
		{swept("cold", "1e-05"), swept("cold", "0.25"), swept("cold", "0.5"), swept("cold", "16"), swept("warm", "2")},
		{swept("", "500ms"), swept("", "1000ms")},
		{{Name: "T/users=2"}, {Name: "T/users=8"}, {Name: "T/users=16"}},
	} {
		got := slices.Clone(want)
		slices.Reverse(got)
		report.SortSweep(got)
		assert.Equal(t, want, got)
	}
	assert.Empty(t, report.SweepTable(nil))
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
	assert.Regexp(t, `(?s)>c0ffee1<.*>c0ffee2<.*>c0ffee3<`, plot("Trend of medians over commits"))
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
