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

	"github.com/tarebench/tare/internal/ground/escape"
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
		"when":     func(r *Report) string { return r.Time.UTC().Format("2006-01-02 15:04:05") },
	}).Parse(pageSource))
)

// The page is written anew after every run, so its size has bounds.
const (
	pageMaxPlotted = 40   // tests with plots
	pageMaxHistory = 200  // rows of the history
	pageMaxText    = 2000 // bytes of one piece of text
)

type page struct {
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
	Charts   []*chart
	GateRows pageTable
	StepRows pageTable
	More     []pageTable
}

// A pageTable holds rows of equal length, under a heading.
type pageTable struct {
	Head []pageCell
	Rows [][]pageCell
}

type pageCell struct {
	Text    string
	Verdict Verdict // set if the cell is one
}

// WritePage writes index.html: one page over runs that needs no network and no
// script. The verdicts come first, then the gates and plots of the newest run of
// each test, then a history. Links to each run's files follow Report.Dir.
func WritePage(w io.Writer, runs []*Report) error {
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b *Report) int { return a.Time.Compare(b.Time) })
	byName := map[string][]*Report{}
	for _, r := range runs {
		byName[r.Name] = append(byName[r.Name], r)
	}
	p := page{Runs: len(runs), History: slices.Clone(runs[max(len(runs)-pageMaxHistory, 0):])}
	slices.Reverse(p.History)
	for _, same := range byName {
		p.Tests = append(p.Tests, newPageTest(same[len(same)-1]))
	}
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
		if test.Charts, err = charts(slices.DeleteFunc(byName[test.Name], func(other *Report) bool { return !maps.Equal(test.Conditions(), other.Conditions()) })); err != nil {
			return err
		}
	}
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

func newPageTest(r *Report) pageTest {
	test := pageTest{Report: r, Summary: r.summaryLines(), GateRows: newPageTable(r.gateRows())}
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
				cells = slices.Insert(cells, min(1, i), pageCell{text, Verdict(text)})
			} else {
				cells = append(cells, pageCell{Text: text})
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

// link returns the address of the run's folder, which is always relative.
func (r *Report) link() string {
	parts := strings.Split(filepath.ToSlash(r.Dir), "/")
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return "./" + strings.Join(parts, "/")
}

// headline returns the few figures that stand for r in a list of runs.
func (r *Report) headline() string {
	if result, _ := r.found(); result.Value != nil {
		return number(result.Value) + " " + unitOfLoad(result.Metric)
	}
	const most = 3
	var parts []string
	for _, name := range r.mainMetrics() {
		parts = append(parts, fmt.Sprintf("%s %s ms", shortName(name), number(r.Metrics[name].Stat(r.mainStat()))))
	}
	if len(parts) == 0 {
		return "nothing measured"
	}
	line := r.mainStat() + ": " + strings.Join(parts[:min(len(parts), most)], " · ")
	if r.Check == Preflight && len(r.Rounds) > 1 {
		line += fmt.Sprintf(" · after %d attempts", len(r.Rounds))
	}
	if rate := r.Totals.OutputTokensPerS; r.Check.underLoad() && rate != nil {
		line += " · " + number(rate) + " tokens/s"
	}
	return line
}
