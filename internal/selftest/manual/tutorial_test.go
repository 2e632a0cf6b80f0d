package manual_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestTutorial(t *testing.T) {
	testsupport.Need(t, "git")
	t.Parallel()
	u := testsupport.NewUser(t)
	u.Env = append(u.Env, "PATH="+filepath.Dir(testsupport.TareBinary(t))+string(os.PathListSeparator)+os.Getenv("PATH"), "XDG_CACHE_HOME="+t.TempDir())
	u.Env = slices.Concat(u.Env, testsupport.GitEnv, slowdownBeyondStalls, []string{"TARE_SERVING_OUTPUT_TOKENS=64", "TARE_SERVING_NUM_REQUESTS=8", "TARE_SERVING_MAX_ROUNDS=5",
		"TARE_LIMITS={tpot_ms.p50: 2ms, tpot_ms: 1s, itl_ms: 1s, e2e_ms: 10s, output_tokens_per_s: 100%, slow_fraction: 100%, long_gap_fraction: 100%}"})
	script := strings.Join(blocks(read(t, "docs/tutorial.md"), "sh"), "")
	res := u.Run(u.Command("sh", "-ec", script))
	require.Zero(t, res.Status, res.Output)

	require.Equal(t, []report.Verdict{report.Info, report.Pass, report.Fail, report.Info, report.Pass}, verdicts(res.Reports)[:5], res.Output)
	assert.Contains(t, res.Output, "red: exit status 1")
	assert.Equal(t, report.StagePrefill, res.Reports[2].Stage)
	prefill := res.Reports[2].Stages[1]
	assert.Greater(t, prefill.MS, 2**prefill.BeforeMS)

	assert.Equal(t, 1, strings.Count(res.Output, "red night: "), res.Output)
	assert.Regexp(t, `(?s)red night: day 4.*tpot_ms p50 +newest.*next: tare bisect \w+\.\.\w+ paired-serving\n.*is slower than its parent, \w+, in decode.* Noon of day 4\n`, res.Output)
}
