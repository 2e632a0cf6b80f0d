// Package manual_test follows the manual as a reader does.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// blocks returns the fenced blocks of one language.
func blocks(page, language string) (found []string) {
	for _, m := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		found = append(found, m[1])
	}
	return found
}

func TestTutorial(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: it needs git and a shell")
	}
	testsupport.Need(t, "git")
	u := testsupport.NewUser(t)
	u.Env = append(u.Env, "PATH="+filepath.Dir(testsupport.TareBinary(t))+string(os.PathListSeparator)+os.Getenv("PATH"),
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
		// A long prompt and a wide floor put the slowdown, and not a stall, beyond the limit.
		"TARE_TTFT_PROMPT_LENGTHS=256,8192", "TARE_TTFT_REPEATS=3", "TARE_TTFT_NOISE_FLOOR_MS=150")
	script := strings.Join(blocks(read(t, testsupport.Path("docs", "tutorial.md")), "sh"), "")
	res := u.Run(u.Command("sh", "-ec", script))
	require.Zero(t, res.Status, res.Output)

	var verdicts []report.Verdict
	for _, r := range res.Reports {
		verdicts = append(verdicts, r.Verdict)
	}
	require.Equal(t, []report.Verdict{report.Info, report.Pass, report.Fail, report.Info, report.Pass}, verdicts, res.Output)
	assert.Contains(t, res.Output, "red: exit status 1")
	assert.Regexp(t, "^prefill: ", res.Reports[2].Reasons[0])
	prefill := res.Reports[2].Stages[1]
	assert.Greater(t, prefill.MS, 2**prefill.BeforeMS)
}
