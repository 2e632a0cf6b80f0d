package bisect_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/bisect"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

var (
	seeds     = flag.Int("seeds", 8, "searches of each history")
	firstSeed = flag.Int("first-seed", 0, "to score a change on seeds that did not shape it")
)

// A history is a made-up line of commits, named by their numbers from 0, whose launches go through the real rule.
type history struct {
	commits         int
	decode, prefill map[int]float64 // by how much a commit slows each, in percent
	broken          []int
	reverts         map[int]string // as a commit's message says
	spread          float64        // between launches
	stalls          float64        // the share of launches that take half as long again

	random *rand.Rand
	asked  []bisect.Question
	failAt int // the question that meets an error, from 1
}

func (h *history) path() (path []git.Commit) {
	for i := range h.commits + 1 {
		path = append(path, git.Commit{Hash: strconv.Itoa(i), Subject: fmt.Sprint("change ", i), Reverts: strings.Fields(h.reverts[i])})
	}
	return path
}

func factorAt(slowdowns map[int]float64, commit int) (factor float64) {
	for i := range commit + 1 {
		factor += math.Log1p(slowdowns[i] / 100)
	}
	return math.Exp(factor)
}

func (h *history) launch(hash string) metrics.LoadRound {
	commit, _ := strconv.Atoi(hash)
	pace := math.Exp(h.spread * h.random.NormFloat64())
	if h.random.Float64() < h.stalls {
		pace *= 1.5
	}
	ttft, tpot := 200*pace*factorAt(h.prefill, commit), 50*pace*factorAt(h.decode, commit)
	e2e := ttft + 127*tpot
	return metrics.LoadRound{Figures: map[string]float64{"ttft_ms p50": ttft, "tpot_ms p50": tpot, "e2e_ms p50": e2e, "output_tokens_per_s": 1e6 / e2e}}
}

func (h *history) Ask(ctx context.Context, q bisect.Question) (*report.Report, error) {
	if h.asked = append(h.asked, q); len(h.asked) == h.failAt {
		return nil, errors.New("interrupted")
	}
	for _, side := range []struct {
		hash  string
		cause report.AbortCause
	}{{q.Candidate, report.AbortBuild}, {q.Reference, report.AbortReference}} {
		if commit, _ := strconv.Atoi(side.hash); slices.Contains(h.broken, commit) {
			return &report.Report{Verdict: report.Fail, Aborted: true, AbortCause: side.cause, Reasons: []string{"no such header"}}, nil
		}
	}
	judge := runner.PairedLoadJudge(bisect.Settings(settings.Defaults[settings.Gates]()), true)
	if !q.Whole {
		judge.Most, judge.Persists = 1, false
	}
	turns, d, err := runner.PairedLoadLoop(judge, func(context.Context, int) (metrics.Turn, error) {
		turn := metrics.Turn{Candidate: h.launch(q.Candidate), Reference: h.launch(q.Reference)}
		turn.Candidate.Pooled.Requests = report.Requests{Scheduled: 1, OK: 1}
		turn.Reference.Pooled = turn.Candidate.Pooled
		return turn, nil
	}).Run(ctx)
	return &report.Report{Check: report.PairedServing, Verdict: d.Verdict, Reasons: d.Reasons, Gates: d.Gates, Rounds: metrics.TurnRows(turns, true)}, err
}

func (h *history) Branch(context.Context, git.Commit, string) ([]git.Commit, error) { return nil, nil }
func (h *history) Say(string)                                                       {}

func (h *history) search(t *testing.T, seed int) (*bisect.Result, error) {
	h.random = rand.New(rand.NewPCG(uint64(seed), 27))
	result := bisect.NewResult()
	return result, result.Search(t.Context(), h, "paired-serving", h.path(), 10)
}

// named returns the culprits, as "7" or "7+8+9".
func named(r *bisect.Result) (names []string) {
	for _, c := range r.Culprits {
		names = append(names, strings.Join(c.Commits, "+"))
	}
	slices.Sort(names)
	return names
}

func evenly(from, to int, pct float64) map[int]float64 {
	slowdowns := map[int]float64{}
	for i := from; i <= to; i++ {
		slowdowns[i] = pct
	}
	return slowdowns
}

func TestHistories(t *testing.T) {
	seeds := *seeds
	withCulprit := evenly(1, 32, 0.6)
	withCulprit[50] = 20
	for name, c := range map[string]struct {
		history
		want     []string
		isSpread bool
		least    int // of 100 seeds, with just that answer
	}{
		"one culprit":                   {history: history{decode: map[int]float64{41: 15}}, want: []string{"41"}, least: 97},
		"the first commit":              {history: history{decode: map[int]float64{1: 15}}, want: []string{"1"}, least: 97},
		"the last commit":               {history: history{decode: map[int]float64{64: 15}}, want: []string{"64"}, least: 97},
		"under the gate's limit":        {history: history{decode: map[int]float64{22: 4}, spread: 0.005}, want: []string{"22"}, least: 97},
		"on a noisy machine":            {history: history{decode: map[int]float64{22: 25}, spread: 0.07}, want: []string{"22"}, least: 90},
		"with stalled launches":         {history: history{decode: map[int]float64{22: 15}, stalls: 0.04}, want: []string{"22"}, least: 85},
		"two alike":                     {history: history{decode: map[int]float64{9: 15, 50: 15}}, want: []string{"50", "9"}, least: 95},
		"two in a row":                  {history: history{decode: map[int]float64{20: 15, 21: 15}}, want: []string{"20", "21"}, least: 95},
		"a large and a small":           {history: history{decode: map[int]float64{9: 10, 50: 40}}, want: []string{"50", "9"}, least: 90},
		"two in different figures":      {history: history{decode: map[int]float64{50: 15}, prefill: map[int]float64{9: 30}}, want: []string{"50", "9"}, least: 95},
		"three":                         {history: history{decode: map[int]float64{9: 20, 30: 20, 50: 20}}, want: []string{"30", "50", "9"}, least: 90},
		"beside a speed-up":             {history: history{decode: map[int]float64{10: -10, 41: 30}}, want: []string{"41"}, least: 95},
		"six":                           {history: history{decode: map[int]float64{5: 15, 15: 15, 28: 15, 37: 15, 50: 15, 61: 15}}, want: []string{"15", "28", "37", "5", "50", "61"}, least: 85},
		"behind one that was mended":    {history: history{decode: map[int]float64{20: 50, 40: -33.3, 50: 15}}, want: []string{"20", "50"}, least: 90},
		"behind one that was reverted":  {history: history{decode: map[int]float64{20: 25, 40: -20, 50: 25}, reverts: map[int]string{40: "20"}}, want: []string{"50"}, least: 90},
		"round broken builds":           {history: history{decode: map[int]float64{41: 15}, broken: []int{30, 31, 32, 33, 34, 48, 43}}, want: []string{"41"}, least: 97},
		"hidden by broken builds":       {history: history{decode: map[int]float64{41: 15}, broken: []int{40, 41, 42}}, want: []string{"40+41+42+43"}, least: 97},
		"spread over all":               {history: history{decode: evenly(1, 64, 0.4)}, isSpread: true, least: 80},
		"spread over sixteen":           {history: history{decode: evenly(20, 35, 1.5)}, isSpread: true, least: 80},
		"spread, and beside it a large": {history: history{decode: withCulprit}, want: []string{"50"}, isSpread: true, least: 80},
		"nothing":                       {least: 99},
		"faster":                        {history: history{decode: map[int]float64{41: -15}}, least: 100},
	} {
		t.Run(name, func(t *testing.T) {
			right, wrong, launches := 0, 0, 0
			for seed := range seeds {
				h := c.history
				h.commits = 64
				if h.spread == 0 {
					h.spread = 0.02
				}
				result, err := h.search(t, *firstSeed+seed)
				require.NoError(t, err)
				launches += result.Launches
				if slices.Equal(named(result), c.want) && c.isSpread == (len(result.Spread) > 0) {
					right++
				}
				for _, culprit := range result.Culprits {
					isGuilty := func(hash string) bool {
						commit, _ := strconv.Atoi(hash)
						return h.decode[commit]+h.prefill[commit] > 0
					}
					if !slices.ContainsFunc(culprit.Commits, isGuilty) {
						wrong++
					}
				}
			}
			t.Logf("%s: right %d, wrong %d, launches %d", name, right, wrong, launches/seeds)
			assert.LessOrEqual(t, seeds-right, max(seeds*(100-c.least)/100, 1), "a few seeds may well have one miss")
			assert.LessOrEqual(t, wrong, seeds/100)
		})
	}
}

func TestACulpritIsConfirmedAgainstItsParentByAWholeCheck(t *testing.T) {
	h := history{commits: 16, decode: map[int]float64{11: 30}, spread: 0.01}
	result, err := h.search(t, 1)
	require.NoError(t, err)
	assert.Equal(t, bisect.Question{Candidate: "16", Reference: "0", Whole: true}, h.asked[0])
	assert.Equal(t, bisect.Question{Candidate: "11", Reference: "10", Whole: true}, h.asked[len(h.asked)-1])
	require.Len(t, result.Culprits, 1)
	assert.InDelta(t, 27, math.Abs(result.Culprits[0].ChangePct), 6)
	var text strings.Builder
	require.NoError(t, result.WriteText(&text))
	assert.Contains(t, text.String(), "11 is slower than its parent, 10")
}

func TestAnEndThatDoesNotBuildIsAnError(t *testing.T) {
	for _, end := range []int{0, 8} {
		_, err := (&history{commits: 8, broken: []int{end}}).search(t, 1)
		assert.ErrorContains(t, err, fmt.Sprint(end, ", an end of the range, cannot be measured: no such header"))
	}
}

func TestAnErrorEndsTheSearchWhereverItComes(t *testing.T) {
	whole := history{commits: 16, decode: map[int]float64{3: 20, 11: 20}, spread: 0.02}
	_, err := whole.search(t, 1)
	require.NoError(t, err)
	for at := range len(whole.asked) {
		h := history{commits: 16, decode: whole.decode, spread: 0.02, failAt: at + 1}
		result, err := h.search(t, 1)
		require.EqualError(t, err, "interrupted")
		assert.Equal(t, whole.asked[:at+1], h.asked, "the same answers lead to the same questions, so a search can go on")
		assert.Subset(t, []string{"3", "11"}, named(result))
	}
}

func TestALongRunOfBrokenCommitsIsSteppedRound(t *testing.T) {
	h := history{commits: 600, decode: map[int]float64{9: 30}, spread: 0.01}
	for commit := 40; commit < 560; commit++ {
		h.broken = append(h.broken, commit)
	}
	result, err := h.search(t, 1)
	require.NoError(t, err)
	assert.Equal(t, []string{"9"}, named(result))
}
