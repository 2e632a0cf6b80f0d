package scorecard_test

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/bisect"
	"github.com/tarebench/tare/internal/fault"
	"github.com/tarebench/tare/internal/git"
	checks "github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/internal/settings"
)

// A lab has commits that are named by their numbers, and answers with whole paired checks of their simulated launches.
type lab struct {
	t       *testing.T
	job     checks.Job
	random  *rand.Rand
	culprit int
}

func (l lab) Ask(_ context.Context, q bisect.Question) (result *report.Report, err error) {
	synctest.Test(l.t, func(t *testing.T) {
		time.Sleep(time.Until(realNow))
		m := runner{}.boot(l.random)
		ctx := m.attach(t.Context())
		fault.Simulated(ctx).Launch = func(commit string) string {
			b := steady
			b.spread = 0.02
			if n, _ := strconv.Atoi(commit); n >= l.culprit {
				b = b.decoding(1.15)
			}
			return m.serve("127.0.0.1:"+strconv.Itoa(len(m.listeners)+1), b.launch(l.random))
		}
		result = &checks.Evaluate(ctx, q.Job(l.job, git.Repo{}), "TestBisect").Report
		err = m.shutDown()
	})
	return result, err
}

func (lab) Branch(context.Context, git.Commit, string) ([]git.Commit, error) { return nil, nil }
func (lab) Say(string)                                                       {}

func TestBisect(t *testing.T) {
	testsupport.SkipShort(t)
	t.Parallel()
	const commits = 64
	cfg := gates.Defaults()
	cfg.Clock, cfg.Machine, cfg.Server.Command = "portable", "simulated", "serve {port}"
	shortAnswers(&cfg)
	loaded := settings.Loaded{Gates: bisect.Settings(settings.Gates(cfg))}
	i := slices.IndexFunc(checks.Checks(), func(c checks.Check) bool { return c.Kind == report.PairedServing })
	jobs, err := checks.Checks()[i].Jobs(loaded)
	require.NoError(t, err)
	var path []git.Commit
	for n := range commits + 1 {
		path = append(path, git.Commit{Hash: strconv.Itoa(n)})
	}

	trials, right, wrong := cmp.Or(*seeds, 2), 0, 0
	var launches []int
	for seed := range trials {
		random := rand.New(rand.NewPCG(commits, uint64(seed+*firstSeed)))
		l := lab{t, jobs[0], random, 1 + random.IntN(commits)}
		result := bisect.NewResult()
		require.NoError(t, result.Search(t.Context(), l, "paired-serving", path, cfg.Server.MaxLaunches))
		launches = append(launches, result.Launches)
		isWrong := func(f bisect.Finding) bool { return !slices.Equal(f.Commits, []string{strconv.Itoa(l.culprit)}) }
		if slices.ContainsFunc(result.Culprits, isWrong) {
			wrong++
		} else if len(result.Culprits) == 1 && result.Culprits[0].Stage == report.StageDecode {
			right++
		}
	}
	slices.Sort(launches)
	t.Logf("of %d seeds, %d have the right commit and stage, and %d a wrong commit; launches: %d at least, %d at the median, %d at most",
		trials, right, wrong, launches[0], launches[trials/2], launches[trials-1])
	assert.LessOrEqual(t, trials-right, mostWrong(trials, 95))
	assert.LessOrEqual(t, wrong, mostWrong(trials, 99))
	assert.Positive(t, right)
}
