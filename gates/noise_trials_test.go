package gates_test

import (
	"context"
	"encoding/csv"
	"fmt"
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
type noiseRates struct{ falseFail, inconclusive, caught10, caught30 float64 }

func (r noiseRates) String() string {
	return fmt.Sprintf("false=%.1f inconclusive=%.1f caught10=%.1f caught30=%.1f", r.falseFail, r.inconclusive, r.caught10, r.caught30)
}

// A bound is what a rule must keep to on a recording, in percent of trials.
type bound struct {
	falseFail, inconclusive float64 // at most
	caught                  catches // at least
}

// catches holds a share for a slowdown of 10% or of 30%. It leaves out one that the rule makes no claim for.
type catches map[int]float64

func (r noiseRates) assertWithin(t *testing.T, name string, want bound) {
	t.Helper()
	assert.LessOrEqual(t, r.falseFail, want.falseFail, "%s: false FAIL", name)
	assert.LessOrEqual(t, r.inconclusive, want.inconclusive, "%s: INCONCLUSIVE when unchanged", name)
	got := catches{10: r.caught10, 30: r.caught30}
	for pct, least := range want.caught {
		assert.GreaterOrEqual(t, got[pct], least, "%s: +%d%% caught", name, pct)
	}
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
	return noiseRates{same[report.Fail], same[report.Inconclusive], r.shares(fault{factor: 1.1})[report.Fail], r.shares(fault{factor: 1.3})[report.Fail]}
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
	const mostTrials = 300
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

// decisionOf runs a loop that has no time limit and cannot fail to measure.
func decisionOf[Round any](loop runner.Loop[Round]) regress.Decision {
	_, d, _ := loop.Run(context.Background())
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

// log gives the line of one rule.
func (rec recording) log(t *testing.T, rule string, rates noiseRates) {
	t.Helper()
	t.Logf("noise file=%s rows=%d rule=%s %v", rec.name, len(rec.rows), rule, rates)
}
