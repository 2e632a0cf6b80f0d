package paired_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/bisect"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func (p project) bisection() (result bisect.Result) {
	require.NoError(p.t, json.Unmarshal([]byte(p.result("bisect.json")), &result))
	return result
}

func TestBisectGoesOnAfterAnInterruptionAndIntoAMerge(t *testing.T) {
	testsupport.SkipShort(t)
	p := newProject(t)
	good := p.repo.Commit("source", "-decode 50ms")
	unbuildable := p.repo.Commit("source", broken)
	p.repo.Commit("source", "-decode 50ms")
	p.repo.Git("switch", "-c", "work")
	p.repo.Commit("notes", "1")
	culprit := p.repo.Commit("source", "-decode 300ms")
	p.repo.Git("switch", "main")
	p.repo.Git("merge", "--no-ff", "work", "-m", "Merge")
	merge := p.repo.Git("rev-parse", "HEAD")

	cmd := p.Command(testsupport.TareBinary(t), "bisect", good+"..main")
	wait := p.Start(cmd)
	require.Eventually(t, func() bool { return len(p.builds()) > 3 }, 5*time.Minute, 10*time.Millisecond)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	res := wait()
	assert.Equal(t, 1, res.Status)
	assert.Contains(t, res.Output, "the same command goes on from here")
	assert.Contains(t, p.bisection().Unfinished, "interrupted")

	res = p.Tare("bisect", good+"..main")
	require.Zero(t, res.Status, res.Output)
	assert.False(t, slices.ContainsFunc(res.Reports, func(r *report.Report) bool { return r.ReferenceCommit == good[:12] }), "the ends are not measured again")
	found := p.bisection()
	require.Len(t, found.Culprits, 1, res.Output)
	c := found.Culprits[0]
	assert.Equal(t, []string{culprit, merge, report.StageDecode}, append(c.Commits, c.Merge, c.Stage))
	assert.Greater(t, c.ChangePct, 100.0)
	assert.FileExists(t, filepath.Join(c.Report, "report.json"))
	assert.Equal(t, unbuildable, found.Skipped[0].Commit)
	assert.Contains(t, p.result("summary.md"), "`"+culprit[:12]+"` is slower than its parent")
	left, _ := filepath.Glob(filepath.Join(p.OutputDir(), "*.unfinished"))
	assert.Empty(t, left)
}

func TestBisectMayFindNothing(t *testing.T) {
	p := newProject(t)
	good := p.repo.Commit("source", fast)
	p.repo.Commit("notes", "1")
	p.repo.Commit("notes", "2")
	res := p.Tare("bisect", good+"..", "serving")
	assert.Equal(t, 1, res.Status)
	assert.Contains(t, res.Output, "the ends do not differ")
	assert.Contains(t, p.result("bisect.json"), `"culprits": []`)

	for want, args := range map[string][]string{
		"takes a range first": {"main"}, "is not an ancestor": {"main.." + good}, "both ends": {"main..main"}, `no commit "v9"`: {"v9..main"},
		"cannot use search": {good + "..", "search"}, "no server could fail": {good + "..", "--server.max_launches", "2"},
	} {
		res := p.Tare(append([]string{"bisect"}, args...)...)
		assert.Equal(t, 2, res.Status, want)
		assert.Contains(t, res.Output, want)
	}
}
