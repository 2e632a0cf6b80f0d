package run_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestAHealthyRunIsShortAndEndsInTheSummary(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const usualGates = "--ttft.prompt_lengths 256,1024,4096 --engine.prefill_ms 1 "
	require.Zero(t, run(u, usualGates+"--update").Status)
	began := time.Now()
	res := run(u, usualGates)
	require.Zero(t, res.Status, res.Output)
	remarks := regexp.MustCompile(`(?m)^  (note|warning|faster):.*\n`) // a busy host adds some
	assert.LessOrEqual(t, strings.Count(remarks.ReplaceAllString(res.Output, ""), "\n"), 60, res.Output)
	assert.Regexp(t, `\nSummary\n.*\n  TestTTFT/cold .*\n  TestTTFT/warm .*\n  TestServing .*\n  note: the embedded mock .*\n  page: .*index.html\n$`, res.Output)
	assert.NotRegexp(t, "\x1b|lifecycle_pickup", res.Output)
	assert.FileExists(t, filepath.Join(u.OutputDir(), "results.csv"))
	for _, r := range res.Reports {
		require.NotEmpty(t, r.Stages, r.Name)
		assert.NotNil(t, r.Stages[0].BeforeMS, r.Name)
		assert.WithinRange(t, res.Lines(r)[0].SentAt, began, time.Now())
	}
	assert.Contains(t, run(u, "ttft/cold --verbose").Output, "lifecycle_pickup_to_send_ms")
}

func TestARequestThatNeverLeftHasItsTime(t *testing.T) {
	t.Parallel()
	began := time.Now()
	res := run(newUser(t), "preflight/chat --warmup=false --via http://127.0.0.1:1 --mock_addr "+testsupport.FreeAddress(t))
	line := res.Lines(res.Report())[0]
	assert.Zero(t, line.Sent)
	assert.WithinRange(t, line.SentAt, began, time.Now())
}

func TestThePreflightsLoadIsNotTakenForAServers(t *testing.T) {
	t.Parallel()
	assert.Contains(t, run(newUser(t), "serving --rate 5").Output, "a server's load is --serving.rate")
	assert.NotContains(t, run(newUser(t), "preflight --rate 500").Output, "a server's load")
}

func TestOnlyTheCommandLinksATerminalLibrary(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-deps", "-test", "./fidelity/...", "./gates", "./clients/...", "./mockserver")
	list.Dir = testsupport.Path()
	list.Stderr = os.Stderr
	linked, err := list.Output()
	require.NoError(t, err)
	assert.NotRegexp(t, "vbauerster|fatih", string(linked))
}
