package scorecard_test

import (
	"cmp"
	"encoding/json"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
)

// trial returns the report of one check of the row's new build. The reference is the old build: beside
// it for a paired check, and else in a baseline from an earlier launch, on a runner with no fault. An exact build needs none.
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
	if r.build.exact { // where nothing else differs from one trial to the next
		cfg.Serving.Seed = 1000 * seed
	}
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
	if !check.Traits().Paired && (!r.build.exact || r.stored != nil) {
		recording := cfg
		recording.Update = true
		if r.stored != nil {
			recording.Search.Max = 1 // since its figures are written over
		}
		recorded := run(recording, runner{}, old).Baseline
		require.True(t, recorded.Stored)
		if r.stored != nil {
			rewrite(t, recorded.Path, r.stored)
		}
	}
	return run(cfg, r.runner, r.build)
}

// rewrite makes a golden file one that is not Steady, with other values in some series.
func rewrite(t *testing.T, path string, series map[string]float64) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var file baseline.File
	require.NoError(t, json.Unmarshal(data, &file))
	file.Runs[0].Steady = false
	for name, v := range series {
		for _, round := range file.Runs[0].Series[name] {
			round[0] = v
		}
		if v == 0 {
			delete(file.Runs[0].Series, name)
		}
	}
	data, err = json.Marshal(file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

var realNow = time.Now().Round(0)
