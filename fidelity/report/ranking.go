package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
)

// A Rank is the place of a run among the combinations of its sweep.
type Rank struct {
	Name  string    `json:"name"`  // of the ranking, such as TestSearch/chat
	Began time.Time `json:"began"` // with Name, it tells one ranking from another

	Figure string    `json:"figure"` // the name of the total that it goes by
	Value  *float64  `json:"value"`  // the geometric mean of Values; nil if it has no place
	Values []float64 `json:"values"` // of the launches that measured it again and, unless that had served other checks, of this run's

	// Place is from 1, and is shared by those that noise cannot tell apart. It is 0 for one that cannot be ranked, and Note says why.
	Place  int    `json:"place"`
	Note   string `json:"note,omitempty"`
	Winner bool   `json:"winner,omitempty"`

	// Unfinished says why the leaders were not measured as often as it takes to name a winner.
	Unfinished string `json:"unfinished,omitempty"`
}

// IsOfServer reports whether the setting chooses the server, or how it is run.
func (s Swept) IsOfServer() bool {
	return strings.HasPrefix(s.Setting, "server.vars.") || strings.HasPrefix(s.Setting, "engine.") || s.Setting == "url" || s.Setting == "model"
}

// IsOfLoad reports whether the setting says how hard a server is pressed, with the same requests.
func (s Swept) IsOfLoad() bool {
	return slices.Contains([]string{"serving.concurrency", "serving.rate", "serving.trace_speed"}, s.Setting)
}

// A ranking is the runs of one sweep, best first.
type ranking []*Report

func rankingsOf(runs []*Report) (all []ranking) {
	for _, r := range runs {
		if r.Rank == nil {
			continue
		}
		i := slices.IndexFunc(all, func(k ranking) bool {
			return k[0].Rank.Name == r.Rank.Name && k[0].Rank.Began.Equal(r.Rank.Began) && len(k[0].Sweep) == len(r.Sweep)
		})
		if i < 0 {
			i, all = len(all), append(all, nil)
		}
		all[i] = append(all[i], r)
	}
	for _, k := range all {
		SortSweep(k)
		slices.SortStableFunc(k, func(a, b *Report) int { return cmp.Compare(b.rankedValue(), a.rankedValue()) })
	}
	return all
}

func (r *Report) rankedValue() float64 { return *cmp.Or(r.Rank.Value, new(math.Inf(-1))) }

func (r *Report) isRankedServer() bool {
	return r.Rank != nil && slices.ContainsFunc(r.Sweep, Swept.IsOfServer)
}

// serverRankings leaves out the sweeps of a load alone, which have their table in numeric order.
func serverRankings(runs []*Report) []ranking {
	return slices.DeleteFunc(rankingsOf(runs), func(k ranking) bool { return !k[0].isRankedServer() })
}

// combination gives some swept settings in short, as in "np=4 b=512".
func combination(sweep []Swept) string {
	var words []string
	for _, s := range sweep {
		words = append(words, s.shortName()+"="+s.Value)
	}
	return strings.Join(words, " ")
}

func (s Swept) shortName() string {
	return s.Setting[strings.LastIndex(s.Setting, ".")+1:]
}

// basis returns what a ranking goes by, and its unit.
func (k ranking) basis() (name, unit string) {
	switch metric := k[0].Rank.Figure; {
	case k[0].isSearch():
		return "capacity", cmp.Or(k[0].loadFound().loadUnit(), loadUnits[metric])
	case metric == TotalGoodputPerS:
		return "goodput", "requests/s"
	case metric == TotalOutputTokensPerS:
		return "throughput", "tokens/s"
	case metric == TotalInputTokensPerS:
		return "throughput", "input tokens/s"
	}
	return "throughput", "requests/s"
}

func (k ranking) title() string {
	name, unit := k.basis()
	return fmt.Sprintf("%s, ranked by %s in %s", k[0].Rank.Name, name, unit)
}

func (k ranking) sharing(place int) ranking {
	return slices.DeleteFunc(slices.Clone(k), func(r *Report) bool { return r.Rank.Place != place })
}

func (k ranking) isTied(r *Report) bool { return r.Rank.Place > 0 && len(k.sharing(r.Rank.Place)) > 1 }

// conclusion names the winner, or says why there is none.
func (k ranking) conclusion() string {
	best, leaders := k[0], k.sharing(1)
	_, unit := k.basis()
	has := fmt.Sprintf("%s, with %s %s", combination(best.Sweep), table.Rounded(best.Rank.Value), unit)
	switch {
	case best.Rank.Place == 0:
		return "No winner: no combination could be ranked."
	case best.Rank.Unfinished != "":
		return fmt.Sprintf("No winner: %s. Ahead so far: %s.", best.Rank.Unfinished, has)
	case best.Rank.Winner && (len(k) == 1 || k[1].Rank.Place == 0):
		has = "Winner: " + has + ". No other could be ranked."
	case best.Rank.Winner:
		has = fmt.Sprintf("Winner: %s, %.0f%% more than %s.", has, 100*(best.rankedValue()/k[1].rankedValue()-1), combination(k[1].Sweep))
	case len(leaders) == 1:
		return fmt.Sprintf("No winner: %s, is ahead of the next, but noise cannot tell it from one further down.", has)
	default:
		var names []string
		for _, r := range firstOf(leaders, 4) {
			names = append(names, combination(r.Sweep))
		}
		if more := len(leaders) - len(names); more > 0 {
			names = append(names, fmt.Sprint(more, " more"))
		}
		return fmt.Sprintf("No winner: noise cannot tell apart %s.", strings.Join(names, "; "))
	}
	return has + k.caveat()
}

// caveat says what speaks against a winner.
func (k ranking) caveat() string {
	best := k[0]
	switch sound := slices.IndexFunc(k, func(r *Report) bool { return r.Verdict != Fail && r.Rank.Place > 0 }); {
	case best.Verdict == Fail && sound >= 0:
		return fmt.Sprintf(" But its run fails, as its row says; the best that does not is %s.", combination(k[sound].Sweep))
	case best.Verdict == Fail, best.Doubts != nil:
		return " But see the note in its row."
	case best.isOfOneLoad() && best.Workload["rate"] != "" && best.Rank.Figure != TotalGoodputPerS:
		return " But under a fixed rate, throughput says little of a server that keeps up: rank by a search."
	}
	return ""
}

// rankNote is what a row's figures do not say.
func (r *Report) rankNote() string {
	switch {
	case r.Rank.Note != "":
		return r.Rank.Note
	case r.Doubts != nil:
		return r.Doubts[0]
	case r.isSearch() && r.Totals.MaxLoadLow != nil && r.Totals.MaxLoadHigh == nil:
		return "at least that: no load failed"
	case r.Verdict == Fail:
		return strings.Join(firstOf(r.Reasons, 1), "")
	}
	return ""
}

// rankKeys are the figures beside a place. For a search they are those at its result.
var rankKeys = []figure.Key{{Metric: TotalOutputTokensPerS}, stepUserSpeed, {Metric: MetricTTFT, Stat: "p50"}, {Metric: MetricTTFT, Stat: "p99"}, {Metric: TotalServerStartS}}

// valueOf gives no figure of a run that was cut short, which would look like those of a whole one.
func (r *Report) valueOf(key figure.Key) *float64 {
	if r.Aborted {
		return nil
	}
	return Define(key.Metric).Value(r.Metrics, r.Totals, key.Stat)
}

func (r *Rank) valuesInWords() string {
	var words []string
	for _, v := range r.Values {
		words = append(words, stats.Short(v))
	}
	return strings.Join(words, " ")
}

// table cuts a note to what a terminal has room for, unless whole is set.
func (k ranking) table(whole bool) *table.Table {
	keys := slices.DeleteFunc(slices.Clone(rankKeys), func(key figure.Key) bool { return key.Metric == k[0].Rank.Figure })
	name, _ := k.basis()
	headings := []string{"rank"}
	for _, s := range k[0].Sweep {
		headings = append(headings, s.shortName()+" ") // so that none is taken for the verdict's
	}
	headings = append(headings, name, "launches", "range", table.Verdict)
	for _, key := range keys {
		headings = append(headings, cmp.Or(stepHeadings[key.String()], plainNames[key.Metric]+" "+key.Stat))
	}
	t := table.New(append(headings, "")...)
	for _, r := range k {
		cells, launches, span := []string{table.Absent}, "", ""
		if k.isTied(r) {
			cells[0] = fmt.Sprintf("%d (tie)", r.Rank.Place)
		} else if r.Rank.Place > 0 {
			cells[0] = strconv.Itoa(r.Rank.Place)
		}
		for _, s := range r.Sweep {
			cells = append(cells, s.Value)
		}
		if values := r.Rank.Values; r.Rank.Place > 0 && len(values) > 0 {
			launches = strconv.Itoa(len(values))
			if len(values) > 1 {
				span = table.Rounded(new(slices.Min(values))) + " to " + table.Rounded(new(slices.Max(values)))
			}
		}
		cells = append(cells, table.Rounded(r.Rank.Value), launches, span, string(r.Verdict))
		for _, key := range keys {
			cells = append(cells, table.Rounded(r.valueOf(key)))
		}
		note := r.rankNote()
		if !whole {
			note = withoutMiddle(note, 250)
		}
		t.Add(append(cells, note)...)
	}
	return t
}

// WriteRanking writes, for each sweep of a server's settings among some runs, its combinations best first, and its winner.
func (t Terminal) WriteRanking(w io.Writer, runs []*Report) error {
	var b strings.Builder
	for _, k := range serverRankings(runs) {
		fmt.Fprintf(&b, "\n%s\n%s  %s\n", escape.Line(k.title()), k.table(false).Text(t.mark), escape.Line(k.conclusion()))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteRankingMarkdown writes what Terminal.WriteRanking does, in GitHub's Markdown and for the best few combinations.
func WriteRankingMarkdown(w io.Writer, runs []*Report) error {
	var b strings.Builder
	for _, k := range firstOf(serverRankings(runs), 8) {
		rows := ranking(firstOf(k, commentRows)).table(false).Markdown(func(row int, _ string) string { return markdownVerdict(k[row].Verdict) })
		fmt.Fprintf(&b, "\n%s: %s\n\n%s", escape.CodeSpan(k.title()), escape.CodeSpan(k.conclusion()), rows)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteRankingCSV writes ranking.csv: a row for each run that has a Rank, best first, with a column for each swept setting.
func WriteRankingCSV(w io.Writer, runs []*Report) error {
	var swept []string
	for _, r := range runs {
		for _, s := range r.Sweep {
			if !slices.Contains(swept, s.Setting) {
				swept = append(swept, s.Setting)
			}
		}
	}
	heading := slices.Concat([]string{"rank"}, swept, []string{"figure", "value", "tied", "winner", "launches", "values", "verdict"})
	for _, key := range rankKeys {
		heading = append(heading, columnName(key.String()))
	}
	rows := [][]string{append(heading, "note", "ranking", "scenario", "folder")}
	for _, k := range rankingsOf(runs) {
		for _, r := range k {
			cells := make([]string, 1+len(swept))
			if r.Rank.Place > 0 {
				cells[0] = strconv.Itoa(r.Rank.Place)
			}
			for _, s := range r.Sweep {
				cells[1+slices.Index(swept, s.Setting)] = s.cell()
			}
			cells = append(cells, r.Rank.Figure, shortCell(r.Rank.Value), strconv.FormatBool(k.isTied(r)), strconv.FormatBool(r.Rank.Winner),
				strconv.Itoa(len(r.Rank.Values)), r.Rank.valuesInWords(), string(r.Verdict))
			for _, key := range rankKeys {
				cells = append(cells, shortCell(r.valueOf(key)))
			}
			rows = append(rows, append(cells, textCells(r.rankNote(), r.Rank.Name, r.Scenario, filepath.ToSlash(r.Dir))...))
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// cell leaves a number a number, if a spreadsheet would show it as it is spelt.
func (s Swept) cell() string {
	if numberCell(s.number()) == s.Value {
		return s.Value
	}
	return textCells(s.Value)[0]
}
