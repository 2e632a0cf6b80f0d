package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/rank"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/settings"
)

const rankingFile = "ranking.csv"

// A sweep is the runs of one check and scenario that differ in their combinations.
type sweep struct {
	name  string
	seats []*seat
}

func (s *seat) isSwept() bool { return s.job.Variant != "" && s.isPublished && s.run != nil }

// rankedSweeps splits a sweep of servers by any work that it changes too.
func (b *Batch) rankedSweeps() (all []sweep) {
	for _, s := range b.seats {
		if !s.isSwept() || !b.isRanked(s) {
			continue
		}
		name := strings.TrimSuffix(s.job.NameUnder(s.job.Check.Traits().Test), "/"+underscored(s.job.Variant))
		for _, swept := range s.job.sweep {
			if s.sweepsServers() && !swept.IsOfServer() && !swept.IsOfLoad() {
				name += "/" + swept.Setting + "=" + swept.Value
			}
		}
		i := slices.IndexFunc(all, func(other sweep) bool { return other.name == name })
		if i < 0 {
			i, all = len(all), append(all, sweep{name: name})
		}
		all[i].seats = append(all[i].seats, s)
	}
	return all
}

func (s *seat) sweepsServers() bool { return slices.ContainsFunc(s.job.sweep, report.Swept.IsOfServer) }

// isRanked holds for a check under load, unless its scenario has a search too, which says more.
func (b *Batch) isRanked(s *seat) bool {
	isItsSearch := func(other *seat) bool {
		return other.run != nil && other.job.Scenario == s.job.Scenario && other.job.Check.Traits().UnderLoad && other.job.Check.Traits().FindsLoad
	}
	traits := s.job.Check.Traits()
	return traits.UnderLoad && !traits.Paired && (traits.FindsLoad || !slices.ContainsFunc(b.seats, isItsSearch))
}

// sweepTables returns a table of each sweep that is not shown as a ranking, in numeric order.
func (b *Batch) sweepTables() (text string) {
	var names []string
	byName := map[string][]*report.Report{}
	for _, s := range b.seats {
		if name := string(s.job.Check) + "/" + s.job.Scenario; s.isSwept() && (!s.sweepsServers() || !b.isRanked(s)) {
			if byName[name] == nil {
				names = append(names, name)
			}
			byName[name] = append(byName[name], &s.run.Report)
		}
	}
	for _, name := range names {
		text += report.SweepTable(byName[name]) + "\n"
	}
	return text
}

// rankSweeps orders the combinations of each sweep under load. Where they are ways to run a server, it measures the leaders again,
// and returns the tables to show. It brings the output folder up to date.
func (b *Batch) rankSweeps(front FrontEnd) (tables string, err error) {
	var ranked []*report.Report
	var errs []error
	outputDir := ""
	for _, sweep := range b.rankedSweeps() {
		err = errors.Join(err, b.rank(sweep, front))
		for _, s := range sweep.seats {
			ranked = append(ranked, &s.run.Report)
			errs = append(errs, writeReport(s.run.Folder, &s.run.Report))
			outputDir = settings.Path(s.job.Common.OutputDir)
		}
	}
	if ranked == nil {
		return "", nil
	}
	errs = append(errs, b.session.reindex(outputDir), Replace(filepath.Join(outputDir, rankingFile), func(w io.Writer) error { return report.WriteRankingCSV(w, ranked) }))
	errs = append(errs, AddToStepSummary(func(w io.Writer) error { return report.WriteRankingMarkdown(w, ranked) }))
	var text strings.Builder
	_ = report.Terminal{Paint: front.Paint}.WriteRanking(&text, ranked) // it cannot fail
	return text.String(), errors.Join(err, unwritten(errs...))
}

// rank gives each run of a sweep its Rank. It fails, and names, those that could not be measured again.
func (b *Batch) rank(sweep sweep, front FrontEnd) (failures error) {
	table, ranks := make(rank.Table, len(sweep.seats)), make([]report.Rank, len(sweep.seats))
	figure := rankedFigure(sweep.seats)
	add := func(i int, r *report.Report) {
		value, whyNot := scoreOf(r, figure)
		if value != nil {
			ranks[i].Values = append(ranks[i].Values, *value)
		}
		if whyNot != "" {
			if len(table[i].Values) > 0 {
				whyNot = "when it was measured again: " + whyNot
				own := &sweep.seats[i].run.Report
				own.Verdict, own.Reasons = report.Fail, append([]string{whyNot}, own.Reasons...)
				failures = errors.Join(failures, fmt.Errorf("%s: FAIL: %s", own.Name, whyNot))
			}
			table[i].Values, ranks[i].Note = nil, whyNot
			return
		}
		first := sweep.seats[i].run
		table[i] = rank.Entry{Values: ranks[i].Values, Step: stepOf(r, *value), Margin: marginOf(&first.Report), IsWorn: first.ServedBefore > 0}
	}
	for i, s := range sweep.seats {
		add(i, &s.run.Report)
	}
	unfinished := ""
	if sweep.seats[0].sweepsServers() {
		unfinished = b.measureLeaders(sweep, table, add, front)
	}
	winner, isWon := table.Winner()
	for i, place := range table.Places() {
		r := &ranks[i]
		r.Name, r.Began, r.Figure, r.Place = sweep.name, sweep.seats[0].run.Report.Time, figure, place
		r.Winner, r.Unfinished = isWon && i == winner && unfinished == "", unfinished
		if place > 0 {
			r.Value, r.Values = report.Figure(table[i].Value()), table[i].Counted()
			if table[i].IsWorn && len(table[i].Values) == 1 && slices.ContainsFunc(table, func(e rank.Entry) bool { return len(e.Values) > 1 }) {
				r.Note = "on a launch that had served other checks, unlike those measured again"
			}
		}
		sweep.seats[i].run.Report.Rank = r
	}
	return failures
}

// measureLeaders adds runs of the leaders, in turns and each on a launch of its own. It returns why it could not finish, if so.
func (b *Batch) measureLeaders(sweep sweep, table rank.Table, add func(int, *report.Report), front FrontEnd) (unfinished string) {
	defer front.Progress(sweep.name, &b.meter)()
	ctx := progress.With(b.ctx, &b.meter)
	for turn := 1; ctx.Err() == nil; turn++ {
		leaders := table.Leaders(turn)
		if leaders == nil {
			return ""
		}
		hasAnEdge := func(i int) bool {
			t := sweep.seats[i].run.Report.Totals
			return t.MaxLoadLow == nil || t.MaxLoadHigh != nil
		}
		if !slices.ContainsFunc(leaders, hasAnEdge) {
			return "no load failed on any of the leaders: raise search.max"
		}
		took := b.forecast.launch() * time.Duration(len(leaders))
		for _, i := range leaders {
			took += sweep.seats[i].worked
		}
		if !Fits(ctx, took+took/4) {
			return fmt.Sprintf("%s left no room to measure the leaders again: raise %s", limitOf(ctx).Name, limitOf(ctx).Setter)
		}
		progress.Say(ctx, fmt.Sprintf("measuring the %d leaders of %s again: turn %d of at most %d, about %s", len(leaders), sweep.name, turn, rank.MostTurns, Roughly(took)))
		for _, i := range leaders {
			s := sweep.seats[i]
			b.meter.TurnTo(s.job.Variant, false)
			again := &Evaluate(ctx, s.job.withoutBaseline(), s.name).Report
			if again.AbortCause == report.AbortTimeLimit {
				return again.Reasons[0]
			}
			if ctx.Err() == nil {
				add(i, again)
			}
		}
	}
	return "the sweep ended before its leaders had been measured again"
}

// rankedFigure returns the first that some run has: a capacity, goodput, or throughput.
func rankedFigure(seats []*seat) string {
	names := []string{report.TotalGoodputPerS, report.TotalOutputTokensPerS, report.TotalInputTokensPerS, report.TotalRequestsPerS}
	if seats[0].job.Check.Traits().FindsLoad {
		names = []string{report.TotalMaxTraceSpeed, report.TotalMaxConcurrency, report.TotalMaxRatePerS}
	}
	for _, name := range names {
		if slices.ContainsFunc(seats, func(s *seat) bool { return report.Define(name).Value(nil, s.run.Report.Totals, "") != nil }) {
			return name
		}
	}
	return names[len(names)-1]
}

// scoreOf returns a run's figure, and why it is not to be ranked if it is not. A server that fails requests may serve the rest faster.
func scoreOf(r *report.Report, figure string) (value *float64, whyNot string) {
	why := cmp.Or(append(slices.Clone(r.Reasons), "it has no "+figure)...)
	if r.Aborted {
		return nil, why
	}
	value = report.Define(figure).Value(nil, r.Totals, "")
	for _, g := range r.Gates {
		if g.Metric == report.TotalFailedFraction && g.Result == report.Fail {
			return value, cmp.Or(g.Reason, why)
		}
	}
	if value == nil || *value <= 0 {
		return value, why
	}
	return value, ""
}

func stepOf(r *report.Report, value float64) float64 {
	switch {
	case r.Totals.MaxConcurrency != nil:
		return max((value+1)/value, regress.Resolution)
	case r.Check.Traits().FindsLoad:
		return regress.Resolution
	}
	return 0
}

func marginOf(r *report.Report) float64 {
	if t := r.Totals; t.MaxLoadLow != nil && t.MaxLoadHigh != nil && *t.MaxLoadLow > 0 {
		return math.Log(*t.MaxLoadHigh / *t.MaxLoadLow) / 2
	}
	return 0
}
