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
	u := testsupport.NewUser(t)
	u.Env = append(u.Env, "PATH="+filepath.Dir(testsupport.TareBinary(t))+string(os.PathListSeparator)+os.Getenv("PATH"), "XDG_CACHE_HOME="+t.TempDir())
	u.Env = slices.Concat(u.Env, testsupport.GitEnv, slowdownBeyondStalls)
	script := strings.Join(blocks(read(t, "docs/tutorial.md"), "sh"), "")
	res := u.Run(u.Command("sh", "-ec", script))
	require.Zero(t, res.Status, res.Output)

	require.Equal(t, []report.Verdict{report.Info, report.Pass, report.Fail, report.Info, report.Pass}, verdicts(res.Reports), res.Output)
	assert.Contains(t, res.Output, "red: exit status 1")
	assert.Equal(t, report.StagePrefill, res.Reports[2].Stage)
	prefill := res.Reports[2].Stages[1]
	assert.Greater(t, prefill.MS, 2**prefill.BeforeMS)
}
