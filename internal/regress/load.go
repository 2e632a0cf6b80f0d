package regress

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/stats"
)

// The stages of the gates on throughput, and on objectives.
const (
	ThroughputStage = "throughput"
	ObjectiveStage  = report.ObjectiveStage
)

// Load judges a run under load: by its failures and objectives, and then against its baseline.
type Load struct {
	Limits       Limits
	MaxRounds    int  // to confirm a slowdown
	AskedTokens  int  // of an answer
	WholeAnswers bool // they have no first token
	Baseline     Baseline
	Merged       bool    // it is one round of pooled shards, which cannot be repeated
	Unlike       *Unlike // set if such a round is of the steady state, and its baseline is not
}

// Unlike describes the sessions of a run whose baseline had no pause after them.
type Unlike struct {
	Pause time.Duration // 0 under a rate
	Turns int
}

// Judge is a Judge. Objectives are held on all rounds together, and a miss is final, so
// that more rounds cannot wash it out.
func (j Load) Judge(rounds []metrics.LoadRound, last bool) Decision {
	pooled := rounds[len(rounds)-1].Pooled
	objectives := j.Limits.Objectives(pooled)
	if objectives.Verdict == report.Fail {
		objectives.Advise(mendFailures)
		return objectives
	}
	var d Decision
	if j.Baseline.File == nil {
		d = j.Baseline.decideWithoutFile()
		j.concludeRecording(&d, rounds, last)
	} else {
		d = j.judgeAgainstFile(rounds, last)
	}
	if d.Verdict == report.Info && len(pooled.Objectives) > 0 {
		d.Verdict = report.Pass
		d.Notes = append(d.Notes, d.Reasons...)
		d.Reasons = nil
	}
	d.Gates = append(objectives.Gates, d.Gates...)
	d.Add(objectives.List)
	return d
}

// WithSteadyRound completes the decision on rounds that began on an empty server, for the sake of an old
// baseline, with the objectives of one round in the steady state.
func (j Load) WithSteadyRound(d Decision, steady metrics.LoadRound) Decision {
	objectives := j.Limits.Objectives(steady.Pooled)
	if objectives.Verdict == report.Fail {
		objectives.Advise(mendFailures)
		return objectives
	}
	d.Gates = append(slices.DeleteFunc(objectives.Gates, func(g report.Gate) bool { return g.Stage != ObjectiveStage }), d.Gates...)
	d.Add(objectives.List, FromEmptyRemarks("rounds"))
	return d
}

// judgeAgainstFile compares rounds with the baseline, in every figure that the baseline has
// and that still means the same.
func (j Load) judgeAgainstFile(rounds []metrics.LoadRound, last bool) (d Decision) {
	if rounds[len(rounds)-1].IsReadAsEarlier {
		defer d.Add(EarlierReadingRemarks())
	}
	if change, changed := j.workChange(rounds); changed {
		return j.decideOnOtherWork(rounds, change, last)
	}
	chunks, unlike := j.chunkChange(rounds)
	chosen := func(d report.Definition) bool { return !unlike || d.Name != report.MetricITL }
	tails := j.tails(rounds, chosen, j.look(rounds, last))
	d = adviseOnBaseline(j.Limits.decideWithTails(j.judgeFigures(rounds, last, chosen), tails, theBaseline, last), report.PairedServing)
	if stored := j.storedRounds(); stored < BaselineRounds {
		d.Warnf("the baseline has %s, and cannot fail a run until it has %d: store more runs with update", stats.Count(stored, "round"), BaselineRounds)
	}
	d.Add(unseen(gatedKeys(maps.Keys(j.anchor().Series)), rounds))
	if j.Unlike != nil {
		d.Warnf("the baseline is from before tare measured the steady state, so its figures allow for the difference: reset it")
	}
	if unlike {
		d.Notef("itl_ms is not compared, since %s; gaps compare only between like chunks", chunks)
	}
	if lacking := j.lackingSeries(rounds); len(lacking) > 0 {
		d.Notef("the baseline has no %s, which its next passing update adds", strings.Join(lacking, ", "))
		// A new figure needs as many rounds as a new baseline, to show its noise.
		d.Pending = d.Pending || j.Baseline.Update && len(rounds) < BaselineRounds
		d.Sampling = d.Sampling || j.Baseline.Update && isShort(rounds)
	}
	return d
}

// isShort reports whether some rounds have too few requests for a baseline.
func isShort(rounds []metrics.LoadRound) bool {
	return rounds[len(rounds)-1].Pooled.Requests.OK < baselineRequests
}

func (j Load) look(rounds []metrics.LoadRound, last bool) Look {
	if j.Merged {
		return Look{Taken: 1, Most: 1, Last: true}
	}
	return lookAfter(len(rounds), j.MaxRounds, last)
}

// storedRounds counts the rounds of all runs in the file.
func (j Load) storedRounds() int {
	return len(slices.Concat(j.Baseline.File.History(j.SeriesNames()[0])...))
}

func (j Load) concludeRecording(d *Decision, rounds []metrics.LoadRound, last bool) {
	if !j.Baseline.Recording() {
		return
	}
	if j.Merged {
		d.Warnf("a merged run is one round, so this baseline cannot fail a run until %d more are stored with update", BaselineRounds-1)
		return
	}
	e := j.Entry(rounds, nil)
	r := recording{rounds: len(rounds), usual: BaselineRounds, short: isShort(rounds), hosts: e.Host, limits: j.Limits}
	for _, def := range report.Catalog() {
		if len(def.Stored) > 0 { // the first is its median, or it is a total
			first := def.Stored[0]
			r.courses = append(r.courses, course{figure.Key{Metric: def.Name, Stat: first.Stat}, slices.Concat(e.Series[first.Name]...)})
		}
	}
	j.Baseline.File = e.asFile()
	r.conclude(d, last, func() []report.Gate {
		return j.judgeFigures(rounds, true, func(report.Definition) bool { return true })
	})
}

func loadHosts(rounds []metrics.LoadRound) (hosts []baseline.Host) {
	for _, round := range rounds {
		hosts = append(hosts, round.Host)
	}
	return knownHosts(hosts)
}

// lackingSeries returns the figures that a run has and the baseline does not.
func (j Load) lackingSeries(rounds []metrics.LoadRound) []string {
	names := slices.Sorted(maps.Keys(rounds[0].Figures))
	for _, w := range waits {
		if w.isIn(rounds) && j.anchor().Series[w.metric+" p99"] == nil {
			names = append(names, w.gate)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return j.anchor().Series[name] != nil })
}

func (j Load) anchor() baseline.Run { return j.Baseline.File.Runs[0] }

// judgeFigures compares the chosen figures that the baseline has.
func (j Load) judgeFigures(rounds []metrics.LoadRound, last bool, chosen func(report.Definition) bool) (gates []report.Gate) {
	var figures []series
	look := j.look(rounds, last)
	rounds = rounds[:look.Taken]
	hosts := loadHosts(rounds)
	witnesses, stalled := withoutHostStalls(rounds)
	for _, key := range gatedKeys(maps.Keys(j.anchor().Series)) {
		d, name := report.Define(key.Metric), key.String()
		history := j.Baseline.File.History(name)
		s := series{
			key: key, stored: slices.Concat(history[0]...), rounds: valuesOf(witnesses, key), stalled: stalled,
			now: middle(valuesOf(rounds, key), d), host: hostChangeOf(j.Baseline.File.Host(name), hosts),
		}
		if !chosen(d) || isOccasional(key) && s.rounds == nil {
			continue
		}
		s.before = middle(s.stored, d)
		if len(s.stored) < BaselineRounds { // as of merged shards, whose noise only the later runs show
			s.stored = slices.Concat(slices.Concat(history...)...)
		}
		figures = append(figures, s)
	}
	for i, c := range compareSeries(figures, look) {
		if n := len(figures[i].stored); n < BaselineRounds {
			c.Low, c.High, c.Reach = math.Inf(-1), c.Shift, math.Inf(1)
			c.Doubt = fmt.Sprintf("the baseline has only %s, and needs %d to know its noise", stats.Count(n, "round"), BaselineRounds)
		}
		if j.Merged { // a passing run is stored, and must not widen what passes
			c.High, c.Noise = min(c.High, c.Shift+j.Limits.Cost(c.key, c.before)), 0
		}
		if j.Unlike != nil {
			allowed := j.allowance(c.key)
			c.Low, c.Reach, c.Noise = min(c.Low, c.Shift-allowed), max(c.Reach, allowed), max(c.Noise, allowed)
		}
		gates = append(gates, j.Limits.gate(c, look))
	}
	return gates
}

// allowance returns the cost that the steady state may add to a figure of an Unlike baseline, whose
// server was still filling and whose users did not pause after a session.
func (j Load) allowance(key figure.Key) float64 {
	if !report.Define(key.Metric).HigherIsBetter {
		return math.Log(Gross)
	}
	took := slices.Concat(j.anchor().Series[report.MetricE2E+" p50"]...)
	if took == nil {
		took = slices.Concat(j.anchor().Series[report.MetricTTFT+" p50"]...)
	}
	pause, turns := stats.Millis(j.Unlike.Pause), float64(j.Unlike.Turns)
	return math.Log1p(pause/(turns*(stats.Median(took)+pause)-pause)) + j.Limits.Cost(key, 1)
}

// withoutHostStalls returns the rounds in which tare's host did not stand still. If those are too few it returns all
// rounds, at their best had it not, and says so.
func withoutHostStalls(rounds []metrics.LoadRound) (witnesses []metrics.LoadRound, stalled bool) {
	witnesses = slices.DeleteFunc(slices.Clone(rounds), func(r metrics.LoadRound) bool { return r.Net != nil })
	if len(witnesses) >= min(len(rounds), minEvidence) {
		return witnesses, false
	}
	witnesses = slices.Clone(rounds)
	for i, round := range rounds {
		if round.Net != nil {
			witnesses[i].Figures = round.Net
		}
	}
	return witnesses, true
}

// SeriesNames returns the series that every golden file has had, and so must hold.
func (j Load) SeriesNames() (names []string) {
	throughput := report.Define(report.TotalOutputTokensPerS).Stored[0]
	if inRequests := report.Define(report.TotalRequestsPerS).Stored[0]; j.Baseline.File != nil && j.anchor().Series[inRequests.Name] != nil {
		throughput = inRequests
	}
	latency := report.MetricTTFT
	if j.WholeAnswers {
		latency = report.MetricE2E
	}
	for _, series := range report.Define(latency).Stored {
		if series.Stat != "p99" {
			names = append(names, series.Name)
		}
	}
	return append(names, throughput.Name)
}

// Entry returns what a golden file keeps of rounds.
func (j Load) Entry(rounds []metrics.LoadRound, prompts map[string]baseline.Prompt) Entry {
	unlike := false
	if j.Baseline.File != nil {
		_, unlike = j.chunkChange(rounds)
	}
	e := Entry{Prompts: prompts, Series: loadSeries(rounds), Host: loadHosts(rounds)}
	maps.Copy(e.Series, j.Limits.tailSeries(rounds))
	for _, round := range rounds {
		if unlike {
			round.Answers.TokensPerChunk = 0 // an anchor that gained it would take its gaps for those of such chunks
		}
		if round.Answers.Tokens > 0 {
			e.Answers = append(e.Answers, round.Answers)
		}
	}
	e.Improved = func(name string, history []baseline.Rounds) baseline.Rounds {
		for _, key := range gatedKeys(slices.Values([]string{name})) {
			if !unlike || key.Metric != report.MetricITL {
				return j.Limits.improved(key, history)
			}
		}
		return nil
	}
	return e
}

func asRounds(values []float64) (rounds baseline.Rounds) {
	for _, v := range values {
		rounds = append(rounds, []float64{v})
	}
	return rounds
}

func loadSeries(rounds []metrics.LoadRound) map[string]baseline.Rounds {
	series := map[string]baseline.Rounds{}
	for _, round := range rounds {
		for name, v := range round.Figures {
			series[name] = append(series[name], []float64{v})
		}
	}
	return series
}
