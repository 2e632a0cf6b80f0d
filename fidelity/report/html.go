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

	"github.com/tarebench/tare/internal/chart"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/table"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"text":     escape.Bounded,
		"style":    func() template.CSS { return template.CSS(pageStyle) },
		"table":    pageTable,
		"tone":     tone,
		"verdict":  (*Report).verdictText,
		"outcome":  (*Report).outcome,
		"headline": (*Report).headline,
		"reasons":  (*Report).firstReasons,
		"failures": (*Report).failureLines,
		"lines":    (*Report).wholeLines,
		"link":     (*Report).link,
		"when":     (*Report).when,
	}).Parse(pageSource))
)

// The page is written anew after every run, so its size has bounds.
const (
	pageMaxPlotted = 40  // tests with plots
	pageMaxHistory = 200 // rows of the history
)

type page struct {
	Lead     string // what the page shows
	Facts    []pageFact
	Runs     int
	Tally    []pageTally
	Rankings []pageSweep
	Sweeps   []pageSweep
	Tests    []pageTest
	History  []*Report
}

// A pageTally counts the tests whose verdicts read alike.
type pageTally struct {
	Like  *Report
	Tests int
}

// A pageTest is the newest run of one test.
type pageTest struct {
	*Report
	Differs string // from the other tests of its name
	Facts   []pageFact
	Tables  []*table.Table
	Charts  []*chart.Chart
	More    []*table.Table
	Open    bool // More is shown from the start
}

// WritePage writes index.html: one page over runs that needs no network and no
// script. The verdicts come first, then the gates and plots of the newest run of
// each test and workload, then a history. Links to each run's files follow Report.Dir.
func WritePage(w io.Writer, runs []*Report) error {
	runs = byTime(runs)
	var tests []Comparison
	for _, r := range newestRuns(runs) {
		tests = append(tests, Comparison{Result: r})
	}
	lead := "No runs yet."
	if len(runs) > 0 {
		lead = fmt.Sprintf("The newest run of each test and workload. Runs in this folder: %d, the last at %s UTC.", len(runs), runs[len(runs)-1].when())
	}
	return writePage(w, lead, tests, runs)
}

// A Comparison is what several runs of one test, before a change and after it, come to.
type Comparison struct {
	Result *Report // has the medians of the runs after, with those before as its baseline
	Runs   []*Report
}

// WriteComparison writes the page of WritePage for some comparisons.
func WriteComparison(w io.Writer, comparisons []Comparison) error {
	var all []*Report
	for _, c := range comparisons {
		all = append(all, c.Runs...)
	}
	const lead = "Each figure is the median of the runs after the change, and its baseline that of the runs before."
	return writePage(w, lead, slices.Clone(comparisons), byTime(all))
}

func byTime(runs []*Report) []*Report {
	return slices.SortedStableFunc(slices.Values(runs), func(a, b *Report) int { return a.Time.Compare(b.Time) })
}

// writePage writes the page of some tests, which it sorts, with a history of runs that are oldest first.
func writePage(w io.Writer, lead string, tests []Comparison, runs []*Report) error {
	p := page{Lead: lead, Runs: len(runs), History: slices.Clone(runs[max(len(runs)-pageMaxHistory, 0):])}
	slices.Reverse(p.History)
	slices.SortFunc(tests, func(x, y Comparison) int {
		a, b := x.Result, y.Result
		return cmp.Or(looks[a.Verdict].rank-looks[b.Verdict].rank, cmp.Compare(a.verdictText(), b.verdictText()), naturalOrder(a.Name, b.Name), b.Time.Compare(a.Time))
	})
	var newest []*Report
	tracks := Tracks(runs)
	for i, test := range tests {
		r := test.Result
		if i == 0 || newest[i-1].verdictText() != r.verdictText() {
			p.Tally = append(p.Tally, pageTally{Like: r})
		}
		p.Tally[len(p.Tally)-1].Tests++
		p.Tests = append(p.Tests, newPageTest(r, trackOf(r, tracks), i < pageMaxPlotted))
		newest = append(newest, r)
	}
	for i, r := range newest {
		p.Tests[i].Differs = r.whatDiffers(newest)
	}
	p.Facts = factsOf(newest...)
	for _, k := range slices.Backward(serverRankings(runs)) {
		if slices.ContainsFunc(k, func(r *Report) bool { return slices.Contains(newest, r) }) && len(p.Rankings) < pageMaxPlotted {
			p.Rankings = append(p.Rankings, pageSweep{k.title(), k.conclusion(), k.table(true), k.charts()})
		}
	}
	p.Sweeps = pageSweeps(newest)
	var buf bytes.Buffer
	if err := pageTemplate.Execute(&buf, p); err != nil {
		return err
	}
	_, err := buf.WriteTo(w)
	return err
}

// trackOf returns that of the runs which compare with r, or nil.
func trackOf(r *Report, tracks []*Track) *Track {
	for _, t := range tracks {
		if t.Runs[0].trackKey() == r.trackKey() {
			return t
		}
	}
	return nil
}

func newPageTest(r *Report, track *Track, plotted bool) pageTest {
	workload := table.New("workload", "")
	for _, key := range slices.Sorted(maps.Keys(r.Workload)) {
		workload.Add(key, r.Workload[key])
	}
	test := pageTest{
		Report: r, Facts: factsOf(r),
		Tables: []*table.Table{r.gateTable(r.Gates, exactInUnit), r.settledTable(exactInUnit), r.groupTable(len(r.Groups)), r.replicaTable(), r.Accepted.table(), r.slowestTable(len(r.Slowest)), r.searchSteps().table(), track.table()},
		More:   slices.DeleteFunc(append(r.detailTables(), workload), (*table.Table).Empty),
		Open:   r.Check.Traits().FindsLoad && !r.isSearch(), // its steps are among them
	}
	if plotted {
		test.Charts = r.charts(track)
	}
	return test
}

// A pageSweep holds a ranking, or the tests under load that differ only in the value of their last swept setting.
type pageSweep struct {
	Name   string
	Lead   string
	Table  *table.Table
	Charts []*chart.Chart
}

func pageSweeps(runs []*Report) (sweeps []pageSweep) {
	byName := map[string][]*Report{}
	for _, r := range runs {
		if last := r.lastSwept(); last.number() != nil && r.isOfOneLoad() && !r.isRankedServer() {
			name := strings.TrimSuffix(r.Name, "="+last.Value) + "\n" + r.Machine + r.workSettings()
			byName[name] = append(byName[name], r)
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(byName), naturalOrder) {
		if len(byName[name]) > 1 && len(sweeps) < pageMaxPlotted {
			s := sweepSteps(byName[name])
			title, _, _ := strings.Cut(name, "\n")
			sweeps = append(sweeps, pageSweep{title, "The newest run at each value of this sweep.", s.table(), s.charts()})
		}
	}
	return sweeps
}

// A pageFact says what was measured, such as the model.
type pageFact struct{ Label, Value string }

// factsOf returns the facts that some runs have, each with the first few of its values.
func factsOf(runs ...*Report) (facts []pageFact) {
	const most = 4
	add := func(label string, of func(*Report) string) {
		var values []string
		for _, r := range runs {
			if v := of(r); v != "" && !slices.Contains(values, v) {
				values = append(values, v)
			}
		}
		if len(values) > most {
			values = append(values[:most], fmt.Sprintf("and %d more", len(values)-most))
		}
		if values != nil {
			facts = append(facts, pageFact{label, strings.Join(values, ", ")})
		}
	}
	add("model", func(r *Report) string { return r.Workload["model"] })
	add("revision", func(r *Report) string { return r.Commit })
	add("baseline's revision", (*Report).baselineRevision)
	add("reference's revision", func(r *Report) string { return r.ReferenceCommit })
	add("server's version", func(r *Report) string { return r.ServerVersion })
	add("machine", func(r *Report) string { return r.Machine })
	return facts
}

func pageTable(t *table.Table) template.HTML {
	return t.HTML(func(_ int, cell string) string {
		if cell == "" {
			return ""
		}
		return `<span class="verdict ` + tone(Verdict(cell)) + `">` + cell + "</span>"
	})
}

// tone returns the class that colours v.
func tone(v Verdict) string { return cmp.Or(looks[v].tone, "plain") }

func (r *Report) when() string { return r.Time.UTC().Format(time.DateTime) }

// link returns the address of the run's folder, which is always relative.
func (r *Report) link() string {
	parts := strings.Split(filepath.ToSlash(r.Dir), "/")
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return "./" + strings.Join(parts, "/")
}
