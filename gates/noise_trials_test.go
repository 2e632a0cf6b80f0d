package gates_test

import (
	"context"
	"encoding/csv"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

const (
	noiseTrials = 1300
	noiseGap    = 10 // fewest rounds from the start of a baseline to that of its candidate
)

// noiseRates are in percent of trials.
type noiseRates struct{ falseFail, inconclusive, caught10, caught30, caught100 float64 }

// leastCaught holds what each rule must catch on the project's recordings. For a baseline at +30% that is
// what a plainer rule with one constant catches, and for pairs at +10% five points under what a t test does.
var leastCaught = map[string]map[string]noiseRates{
	"golden": {
		"ordinary.csv": {caught30: 99, caught100: 80}, "busy.csv": {caught30: 50, caught100: 80},
		"host/ordinary.csv": {caught30: 72, caught100: 80}, "host/shifting.csv": {caught30: 16, caught100: 80},
		"host/quiet-then-busy.csv": {caught30: 60, caught100: 80},
		"later/ttft.csv":           {caught30: 44, caught100: 80}, "later/ttft-fitted.csv": {caught30: 33, caught100: 80},
		"later/load.csv": {caught100: 60}, "load/uneven.csv": {caught100: 60}, "load/beside-tests.csv": {caught100: 60},
		"load/ordinary.csv": {caught100: 40}, "load/busy.csv": {caught100: 30}, "load/one-server.csv": {caught100: 50}, // without the host's state
		"final/ttft.csv": {caught100: 80}, "final/load.csv": {caught100: 55},
	},
	"paired": {
		"ordinary.csv": {caught10: 95}, "busy.csv": {caught10: 95}, "host/ordinary.csv": {caught10: 95}, "host/shifting.csv": {caught10: 87},
		"host/quiet-then-busy.csv": {caught10: 75},
		"load/ordinary.csv":        {caught10: 94}, "load/busy.csv": {caught10: 52}, "load/one-server.csv": {caught10: 95},
		"load/uneven.csv": {caught10: 60}, "load/beside-tests.csv": {caught10: 84},
		"final/ttft.csv": {caught10: 95}, "final/load.csv": {caught10: 88},
	},
}

// score logs the rates of one rule, and holds them to what the manual promises.
func (rec recording) score(t *testing.T, rule string, got noiseRates) {
	t.Helper()
	t.Logf("noise file=%s rows=%d rule=%s false=%.1f inconclusive=%.1f caught10=%.1f caught30=%.1f",
		rec.name, len(rec.rows), rule, got.falseFail, got.inconclusive, got.caught10, got.caught30)
	t.Logf("%s, %s: twice as slow fails %.1f%%", rec.name, rule, got.caught100)

	want := leastCaught[rule][rec.name]
	want.falseFail, want.inconclusive = 1, 50
	if rule == "paired" {
		want.inconclusive, want.caught30 = 25, 99
	} else if !rec.has("probe_ms") {
		want.falseFail = 2
	}
	assert.LessOrEqual(t, got.falseFail, want.falseFail, "%s: false FAIL", rule)
	assert.LessOrEqual(t, got.inconclusive, want.inconclusive, "%s: INCONCLUSIVE when unchanged", rule)
	assert.GreaterOrEqual(t, got.caught10, want.caught10, "%s: +10%% caught", rule)
	assert.GreaterOrEqual(t, got.caught30, want.caught30, "%s: +30%% caught", rule)
	assert.GreaterOrEqual(t, got.caught100, want.caught100, "%s: twice as slow caught", rule)
}

// noiseShares gives the percentage of trials that ended in each verdict.
type noiseShares map[report.Verdict]float64

// A start is where a trial's baseline and its candidate begin in a recording.
type start struct{ base, from int }

// starts returns seeded starts among n recorded rounds, of which a baseline may take
// baseRounds and a candidate runRounds. The two never overlap.
func starts(n, baseRounds, runRounds int) []start {
	random, all := rand.New(rand.NewPCG(1, 2)), make([]start, noiseTrials)
	for i := range all {
		for s := &all[i]; s.from-s.base < max(noiseGap, baseRounds) && s.base-s.from < max(noiseGap, runRounds); {
			s.base, s.from = random.IntN(n-baseRounds+1), random.IntN(n-runRounds+1)
		}
	}
	return all
}

// A fault makes the candidate take factor times as long: in the figure of one gate or, with
// none, in all.
type fault struct {
	factor float64
	gate   report.Gate
}

var (
	noFault  = fault{factor: 1}
	defaults = settings.Defaults[settings.Gates]()
)

// A replay is a gate on a recording.
type replay struct {
	starts []start
	decide func(start, fault) regress.Decision
}

func (r replay) shares(f fault) noiseShares {
	shares := noiseShares{}
	for _, s := range r.starts {
		shares[r.decide(s, f).Verdict] += 100 / float64(len(r.starts))
	}
	return shares
}

func (r replay) rates() noiseRates {
	same := r.shares(noFault)
	caught := func(factor float64) float64 { return r.shares(fault{factor: factor})[report.Fail] }
	return noiseRates{same[report.Fail], same[report.Inconclusive], caught(1.1), caught(1.3), caught(2)}
}

// assertClaims plants what each gate of a passing trial says that it catches, in its figure alone.
// It does so in the trial that again gives for the passing one.
func (r replay) assertClaims(t *testing.T, name string, again func(i int) start) {
	t.Helper()
	for label, pct := range r.claimsCaught(t, name, again) {
		assert.GreaterOrEqual(t, pct, 80.0, "%s: %s", name, label)
	}
}

// claimsCaught returns how often each gate's claim fails, in percent.
func (r replay) claimsCaught(t *testing.T, name string, again func(i int) start) map[string]float64 {
	t.Helper()
	const mostTrials = 150
	caught := map[string]float64{}
	claims := map[string][]float64{}
	for i := 0; i < len(r.starts); i += 1 + len(r.starts)/mostTrials {
		d := r.decide(r.starts[i], noFault)
		for _, g := range d.Gates {
			if d.Verdict != report.Pass || g.DetectablePct == nil {
				continue
			}
			f := fault{1 + *g.DetectablePct/100, g}
			if g.Stage == regress.ThroughputStage {
				f.factor = 1 / (1 - *g.DetectablePct/100)
			}
			claims[g.Label()] = append(claims[g.Label()], *g.DetectablePct)
			if r.decide(again(i), f).Verdict == report.Fail {
				caught[g.Label()]++
			}
		}
	}
	require.NotEmpty(t, claims, name)
	for _, label := range slices.Sorted(maps.Keys(claims)) {
		caught[label] *= 100 / float64(len(claims[label]))
		t.Logf("claims %s: %s catches %.1f%% in the median, and that fails %.1f%%", name, label, stats.Of(claims[label]).Percentile(50), caught[label])
	}
	return caught
}

// sameRun repeats a trial, with the rounds that would have followed.
func (r replay) sameRun(i int) start { return r.starts[i] }

// otherRun keeps a trial's baseline, and takes the candidate of the next trial that lies apart from it.
func (r replay) otherRun(i int) start {
	for k := i + 1; ; k++ {
		if s := (start{r.starts[i].base, r.starts[k%len(r.starts)].from}); max(s.from-s.base, s.base-s.from) >= noiseGap {
			return s
		}
	}
}

// playing returns a gate's Measure that gives the recorded rounds in order, each through edit.
func playing[Round any](rounds []Round, edit func(Round) Round) func(context.Context, int) (Round, error) {
	return func(_ context.Context, n int) (Round, error) { return edit(rounds[n-1]), nil }
}

// replayed runs a loop that has no time limit and cannot fail to measure. Recorded rounds take no time here. So
// a baseline takes ten, as one of quick rounds does at least, and a run no more than that.
func replayed[Round any](loop runner.Loop[Round]) ([]Round, regress.Decision) {
	if loop.Sampling.Stretch {
		loop.Sampling = runner.Sampling{Rounds: regress.FullRounds, Span: loop.Sampling.Span}
	}
	if loop.Record == 0 {
		loop.Sampling.Span = 0
	}
	rounds, d, _ := loop.Run(context.Background())
	return rounds, d
}

func decisionOf[Round any](loop runner.Loop[Round]) regress.Decision {
	_, d := replayed(loop)
	return d
}

// runOf returns an entry as a golden file stores it.
func runOf(e regress.Entry) baseline.Run { return baseline.Run{Series: e.Series, Host: e.Host} }

// A recording is a CSV file.
type recording struct {
	name   string
	header []string
	rows   [][]string
}

// readRecordings reads the CSV files of the folder that a variable names, or else of those in testdata/noise.
func readRecordings(t *testing.T, variable string, folders ...string) (all []recording) {
	t.Helper()
	root := settings.Path("testdata/noise")
	if dir := os.Getenv(variable); dir != "" {
		root, folders = settings.Path(dir), []string{"."}
	}
	for _, folder := range folders {
		names, err := fs.Glob(os.DirFS(root), path.Join(folder, "*.csv"))
		require.NoError(t, err)
		for _, name := range names {
			all = append(all, readRecording(t, root, name))
		}
	}
	require.NotEmpty(t, all, "no CSV file in %s", root)
	return all
}

// skipShortBut leaves one of the project's recordings to -short, and all of the folder that a variable names.
func (rec recording) skipShortBut(t *testing.T, name, variable string) {
	t.Helper()
	if rec.name != name && os.Getenv(variable) == "" {
		testsupport.SkipShort(t)
	}
}

func readRecording(t *testing.T, root, name string) recording {
	t.Helper()
	file, err := os.Open(filepath.Join(root, name))
	require.NoError(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err, name)
	require.NotEmpty(t, rows, "%s is empty", name)
	return recording{name, rows[0], rows[1:]}
}

func (rec recording) has(column string) bool { return slices.Contains(rec.header, column) }

func (rec recording) text(t *testing.T, row int, column string) string {
	t.Helper()
	require.True(t, rec.has(column), "%s has no column %s", rec.name, column)
	return rec.rows[row][slices.Index(rec.header, column)]
}

func (rec recording) number(t *testing.T, row int, column string) float64 {
	t.Helper()
	values := rec.numbers(t, row, column)
	require.Len(t, values, 1, "%s:%d", rec.name, row+2)
	return values[0]
}

// numbers reads a cell with spaces between them.
func (rec recording) numbers(t *testing.T, row int, column string) (values []float64) {
	t.Helper()
	for field := range strings.FieldsSeq(rec.text(t, row, column)) {
		v, err := strconv.ParseFloat(field, 64)
		require.NoError(t, err, "%s:%d", rec.name, row+2)
		values = append(values, v)
	}
	return values
}
