package report_test

import (
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

func pageOf(t *testing.T, runs ...*report.Report) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, report.WritePage(&b, runs))
	return b.String()
}

func TestPageHasVerdictsFirstAndEveryPlot(t *testing.T) {
	m := newRunMaker()
	page := pageOf(t, m.preflight(), m.ttft(1), m.serving(), m.ttft(1.3))

	assert.Contains(t, page, "<title>tare: 1 FAIL, 2 PASS</title>", "only the newest run of a test counts")
	assert.Less(t, strings.Index(page, "TestTTFT/cold"), strings.Index(page, "TestPreflight/chat"), "failures lead")
	assert.Less(t, strings.Index(page, "TestServing"), strings.Index(page, "<svg"))
	for title, want := range map[string]int{
		"Latency by percentile": 3, "Time spent per stage": 3, "Over the course of the run": 3,
		"TTFT by prompt length": 1, "TTFT against the baseline&#39;s band": 1, "Trend of medians over commits": 1,
	} {
		assert.Equal(t, want, strings.Count(page, `aria-label="`+title+`"`), title)
	}
	assert.Contains(t, page, "stroke:var(--ink2)", "limits are drawn")
	assert.NotRegexp(t, `(fill|stroke):#`, page, "every colour follows the theme")
	assert.NotRegexp(t, `<script|<link|src=|url\(|@import|href="[^#.]`, page, "nothing is fetched")
}

func TestPageTrendsOnlyComparableRuns(t *testing.T) {
	m := newRunMaker()
	runs := []*report.Report{m.serving(), m.serving(), m.serving(), m.serving(), m.serving(), m.serving()}
	runs[0].Machine, runs[1].Clock, runs[2].Definitions, runs[3].Workload["model"] = "other", "portable", 9, "other"
	assert.Contains(t, pageOf(t, runs...), "The last 2 runs")
}

func TestPageStaysSmall(t *testing.T) {
	m := newRunMaker()
	one, runs := m.ttft(1), make([]*report.Report, 2000)
	for i := range runs {
		runs[i] = one
	}
	page := pageOf(t, runs...)
	assert.Contains(t, page, "The newest 200 of 2000 runs")
	assert.Less(t, len(page), 200_000)
}

func TestPageWithNothingToPlot(t *testing.T) {
	assert.Contains(t, pageOf(t), "No runs yet")
	page := pageOf(t, unmadeRun())
	assert.Contains(t, page, "connection refused")
	assert.NotContains(t, page, "<svg")
}

func TestPagePlotsOddData(t *testing.T) {
	odd := []float64{0, -3, 1e-300, 1e-4, 1, 1e14, -1e14, math.MaxFloat64, math.Inf(1), math.NaN()}
	for _, a := range odd {
		for _, b := range odd {
			r := newRunMaker().ttft(1)
			for name := range r.Metrics {
				r.Metrics[name] = report.Summarize([]float64{a, b})
			}
			for i := range r.Gates {
				g := &r.Gates[i]
				g.Value, g.Limit, g.Baseline, g.Band = &a, &b, &b, &report.Band{Low: a, High: b}
			}
			r.Timeline.Points = []report.Moment{{AtS: a, P50: b, Max: a}}
			assert.NotRegexp(t, `(d|x|y)="[^"]*(NaN|Inf)`, pageOf(t, r, r), "values %v and %v", a, b)
		}
	}
}

func TestPageKeepsHostileTextAsText(t *testing.T) {
	m := newRunMaker()
	odd := m.hostile()
	odd.Name, odd.Verdict, odd.Check = "other", forged, forged
	page := pageOf(t, m.hostile(), m.hostile(), odd)

	assert.Contains(t, page, "&lt;script&gt;alert(1)")
	for _, bad := range []string{"<script", "<img", "x</td>", "\x1b", "\u202e"} {
		assert.NotContains(t, page, bad)
	}
	assert.Equal(t, strings.Count(page, "<svg"), strings.Count(page, "</svg>"))
	for _, tag := range regexp.MustCompile(`<[^>]*>`).FindAllString(page, -1) {
		assert.NotRegexp(t, `\son[a-z]+=|href="[^#.]`, tag)
	}
}
