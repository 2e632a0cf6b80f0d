package workloads_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/mockserver"
)

func TestEveryGateUnderLoadHoldsEmbeddings(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: runs three gates on a slow server")
	}
	t.Parallel()
	server := func(takes time.Duration) string {
		s, err := mockserver.Listen(mockserver.Config{Engine: &mockserver.Engine{Decode: takes, Slots: 4}})
		require.NoError(t, err)
		t.Cleanup(s.Close)
		return s.URL
	}
	u, fast, slow := testsupport.NewUser(t), server(20*time.Millisecond), server(300*time.Millisecond)
	run := func(check string, more ...string) testsupport.Result {
		res := u.Tare(append([]string{"run", check, "--serving.pathway=embeddings", "--serving.batch_size=3", "--serving.num_requests=8"}, more...)...)
		assert.NotRegexp(t, "ttft_ms|itl_ms|tpot_ms|decode", res.Output)
		return res
	}
	res := run("serving", "--url="+fast, "--update", "--serving.max_rounds=7")
	require.True(t, res.Report().Baseline.Stored, res.Output)
	assert.Equal(t, res.Report().Requests.OK*3*128, res.Report().Totals.InputTokens)

	testsupport.ForgetHosts(t, filepath.Join(u.Dir, "testdata", "baselines"))
	for _, res := range []testsupport.Result{run("serving", "--url="+slow), run("paired-serving", "--url="+slow, "--against="+fast)} {
		assert.Equal(t, 1, res.Status, res.Output)
		assert.Regexp(t, "e2e_ms p50( ratio)? is FAIL", res.Output)
	}

	res = run("search", "--url="+slow, "--search.by=concurrency", "--search.step_s=0.9", "--serving.slo.e2e_ms=550", "--search.min=4", "--search.max=8")
	require.NotNil(t, res.Report().Totals.MaxConcurrency, res.Output)
	assert.InDelta(t, 5.5, *res.Report().Totals.MaxConcurrency, 1.5, "each user past the slots adds 75 ms, or more in step")
	assert.Equal(t, report.StageQueue, res.Report().Stage)
}
