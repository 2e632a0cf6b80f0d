package report

import (
	"bytes"
	"cmp"
	_ "embed" // for the template and the style sheet
	"fmt"
	"html/template"
	"io"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/escape"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"text":     func(s string) string { return escape.Line(escape.Cut(s, pageMaxText)) },
		"style":    func() template.CSS { return template.CSS(pageStyle) },
		"tone":     tone,
		"link":     (*Report).link,
		"headline": (*Report).headline,
		"facts":    (*Report).facts,
		"when":     (*Report).when,
	}).Parse(pageSource))
)

// The page is written anew after every run, so its size has bounds.
const (
	pageMaxPlotted = 40   // tests with plots
	pageMaxHistory = 200  // rows of the history
	pageMaxText    = 2000 // bytes of one piece of text
)

type page struct {
	Lead    string // what the page shows
	Facts   []pageFact
	Runs    int
	Tally   []pageTally
	Sweeps  []pageSweep
	Tests   []pageTest
	History []*Report
}

type pageTally struct {
	Verdict Verdict
	Tests   int
}

// A pageTest is the newest run of one test.
type pageTest struct {
	*Report
	Summary  []string
	Why      []string
	Charts   []*chart
	GateRows pageTable
	StepRows pageTable
	More     []pageTable

	comparable []*Report // its runs under the same conditions, oldest first
}

// A pageTable holds rows of equal length, under a heading.
type pageTable struct {
	Head []pageCell
	Rows [][]pageCell
}

type pageCell struct {
	Text    string
	Verdict Verdict // set if the cell is one
	Prose   bool    // it may wrap
}

// WritePage writes index.html: one page over runs that needs no network and no
// script. The verdicts come first, then the gates and plots of the newest run of
// each test, then a history. Links to each run's files follow Report.Dir.
func WritePage(w io.Writer, runs []*Report) error {
	runs = byTime(runs)
	byName := map[string][]*Report{}
	for _, r := range runs {
		byName[r.Name] = append(byName[r.Name], r)
	}
	p := page{Lead: "No runs yet."}
	for _, same := range byName {
		p.Tests = append(p.Tests, newPageTest(same[len(same)-1], same))
	}
	if len(runs) > 0 {
		p.Lead = fmt.Sprintf("The newest run of each test. Runs in this folder: %d, the last at %s UTC.", len(runs), runs[len(runs)-1].when())
	}
	return p.write(w, runs)
}

// A Comparison is what several runs of one test, before a change and after it, come to.
type Comparison struct {
	Result *Report // has the medians of the runs after, with those before as its baseline
	Runs   []*Report
}

// WriteComparison writes the page of WritePage for some comparisons.
func WriteComparison(w io.Writer, comparisons []Comparison) error {
	p := page{Lead: "Each figure is the median of the runs after the change, and its baseline that of the runs before."}
	var all []*Report
	for _, c := range comparisons {
		p.Tests = append(p.Tests, newPageTest(c.Result, byTime(c.Runs)))
		all = append(all, c.Runs...)
	}
	return p.write(w, byTime(all))
}

func byTime(runs []*Report) []*Report {
	return slices.SortedStableFunc(slices.Values(runs), func(a, b *Report) int { return a.Time.Compare(b.Time) })
}

// write completes a page that has its tests, over runs that are oldest first.
func (p page) write(w io.Writer, runs []*Report) error {
	p.Runs = len(runs)
	p.History = slices.Clone(runs[max(len(runs)-pageMaxHistory, 0):])
	slices.Reverse(p.History)
	slices.SortFunc(p.Tests, func(a, b pageTest) int {
		return cmp.Or(cmp.Compare(urgency(a.Verdict), urgency(b.Verdict)), compareNames(a.Name, b.Name))
	})
	for i := range p.Tests {
		test := &p.Tests[i]
		if i == 0 || p.Tests[i-1].Verdict != test.Verdict {
			p.Tally = append(p.Tally, pageTally{Verdict: test.Verdict})
		}
		p.Tally[len(p.Tally)-1].Tests++
		if i >= pageMaxPlotted {
			continue
		}
		var err error
		if test.Charts, err = charts(test.Report, test.comparable); err != nil {
			return err
		}
	}
	p.Facts = factsOf(p.Tests)
	var err error
	if p.Sweeps, err = pageSweeps(p.Tests); err != nil {
		return err
	}
	var buf bytes.Buffer
	if err := pageTemplate.Execute(&buf, p); err != nil {
		return err
	}
	_, err = buf.WriteTo(w)
	return err
}

// A pageSweep holds the tests under load whose names differ only in their last value.
type pageSweep struct {
	Name   string
	Rows   pageTable
	Charts []*chart
}

func pageSweeps(tests []pageTest) (sweeps []pageSweep, err error) {
	bySeries := map[string][]*Report{}
	for _, test := range tests {
		if series, _, ok := sweptValue(test.Name); ok && (test.Check == Serving || test.Check == PairedServing) {
			bySeries[series] = append(bySeries[series], test.Report)
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(bySeries), compareNames) {
		if len(bySeries[name]) < 2 || len(sweeps) == pageMaxPlotted {
			continue
		}
		s := sweepSteps(bySeries[name])
		sweep := pageSweep{Name: name, Rows: newPageTable(s.table())}
		if sweep.Charts, err = rendered([]*chart{s.latencyChart(), s.speedChart()}); err != nil {
			return nil, err
		}
		sweeps = append(sweeps, sweep)
	}
	return sweeps, nil
}

func newPageTest(r *Report, runs []*Report) pageTest {
	test := pageTest{Report: r, Summary: r.summaryLines(), Why: r.firstReasons(), GateRows: newPageTable(withoutEmptyColumns(r.gateRows()))}
	conditions := r.Conditions()
	test.comparable = slices.DeleteFunc(runs, func(other *Report) bool { return !maps.Equal(conditions, other.Conditions()) })
	if r.Check == Search && len(r.Rounds) > 0 {
		test.StepRows = newPageTable(r.searchSteps().table())
	}
	workload := [][]string{{"workload", ""}}
	for _, key := range slices.Sorted(maps.Keys(r.Workload)) {
		workload = append(workload, []string{key, r.Workload[key]})
	}
	for _, rows := range [][][]string{
		r.metricRows("metric", false), r.metricRows("reported by the server", true), r.roundRows(), r.shardRows(), workload,
	} {
		if len(rows) > 1 {
			test.More = append(test.More, newPageTable(rows))
		}
	}
	return test
}

// newPageTable moves a column of verdicts next to the names, where a narrow screen shows it.
func newPageTable(rows [][]string) pageTable {
	at := slices.Index(rows[0], "verdict")
	var table pageTable
	for _, row := range rows {
		var cells []pageCell
		for i, text := range row {
			if i == at {
				cells = slices.Insert(cells, min(1, i), pageCell{Text: text, Verdict: Verdict(text)})
			} else {
				cells = append(cells, pageCell{Text: text, Prose: i > 0 && rows[0][i] == ""})
			}
		}
		table.Rows = append(table.Rows, cells)
	}
	table.Head, table.Rows = table.Rows[0], table.Rows[1:]
	return table
}

// urgency is lowest for the verdict that most needs a look.
func urgency(v Verdict) int {
	return slices.Index([]Verdict{Fail, ServerAtCapacity, Inconclusive, Info, Pass}, v)
}

// tone returns the class that colours v.
func tone(v Verdict) string {
	switch v {
	case Pass:
		return "good"
	case Fail:
		return "bad"
	case ServerAtCapacity, Inconclusive:
		return "doubt"
	}
	return "plain"
}

func (r *Report) when() string { return r.Time.UTC().Format(time.DateTime) }

// link returns the address of the run's folder, which is always relative.
func (r *Report) link() string {
	parts := strings.Split(filepath.ToSlash(r.Dir), "/")
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return "./" + strings.Join(parts, "/")
}
