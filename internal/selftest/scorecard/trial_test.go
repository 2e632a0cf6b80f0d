package scorecard_test

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
)

// trial returns the report of one check of the row's new build. The reference is the old build: beside
// it for a paired check, and else in a baseline from an earlier launch, on a runner with no fault.
func (r row) trial(t *testing.T, check report.Check, seed int) (result *report.Report) {
	t.Helper()
	name := fnv.New64()
	name.Write([]byte(r.name + string(check)))
	random := rand.New(rand.NewPCG(name.Sum64(), uint64(seed)))

	old := cmp.Or(r.old, steady)
	cfg := gates.Defaults()
	cfg.Clock = "portable"
	cfg.Machine = "simulated"
	cfg.Revision = "simulated"
	cfg.BaselineDir = t.TempDir()
	if r.set != nil {
		r.set(&cfg)
	}
	run := func(cfg gates.Config, on runner, candidate build) (result *report.Report) {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(realNow)) // so that stamps are above 0, as real ones are
			m := on.boot(random)
			cfg.URL = m.serve("127.0.0.1:1", candidate.launch(random))
			if check.Traits().Paired {
				cfg.Against = m.serve("127.0.0.1:2", old.launch(random))
			}
			result = gates.Run(m.attach(t.Context()), gates.Check{Kind: check}, cfg).Report
			require.NoError(t, m.shutDown())
		})
		require.False(t, result.Aborted, result.Reasons)
		return result
	}
	if !check.Traits().Paired {
		recording := cfg
		recording.Update = true
		require.True(t, run(recording, runner{}, old).Baseline.Stored)
	}
	return run(cfg, r.runner, r.build)
}

var realNow = time.Now().Round(0)
