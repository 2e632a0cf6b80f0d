// Package run_test uses tare run as someone with no Go does.
package run_test

import (
	"net/http"
	"net/http/httptest"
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

func TestMain(m *testing.M) { testsupport.Main(m) }

// small keeps the gates short, with a noise floor far above any stall.
const small = `
ttft: {prompt_lengths: 100, repeats: 1, max_rounds: 1, noise_floor_ms: 400}
serving: {num_requests: 2, output_tokens: 2, max_rounds: 1, throughput_limit_pct: 100}
long: {min_prompt_tokens: 100}
concurrency: 1
num_sessions: 1
capacity_max: 1
text: {num_response_chunks: 2, server_ttfc_ms: 1}
dispatch_drift_threshold_ms: 20000
delivery_lag_threshold_ms: 20000
server_pacing_threshold_ms: 20000
checks: [chat]
`

// newUser has the small settings in a file, and nothing on the path but tare.
func newUser(t *testing.T) *testsupport.User {
	u := testsupport.NewUser(t)
	require.NoError(t, os.WriteFile(filepath.Join(u.Dir, "tare.yaml"), []byte(small), 0o600))
	u.Env = append(u.Env, "TARE_CONFIG=tare.yaml", "PATH="+filepath.Dir(testsupport.TareBinary(t)))
	return u
}

func run(u *testsupport.User, args string) testsupport.Result {
	return u.Tare(append([]string{"run"}, strings.Fields(args)...)...)
}

func names(reports []*report.Report) string {
	var all []string
	for _, r := range reports {
		all = append(all, r.Name)
	}
	return strings.Join(all, " ")
}

func TestWhichChecksRun(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"":                                    "TestTTFT/cold TestTTFT/warm TestServing",
		"--long.profile moe --capacity":       "TestTTFT/cold TestTTFT/warm TestServing TestLongPrompt/cold TestLongPrompt/warm TestCapacity/chat",
		"serving ttft/warm ttft/warm":         "TestServing TestTTFT/warm",
		"--warmup false ttft/warm TTFT":       "TestTTFT/cold TestTTFT/warm",
		"preflight":                           "TestPreflight/chat",
		"capacity/chat":                       "TestCapacity/chat",
		"serving --sweep serving.rate=50,100": "TestServing/serving.rate=50 TestServing/serving.rate=100",
		"--shard.index 0 --shard.count 2":     "TestServing",
	} {
		res := run(newUser(t), args)
		assert.Zero(t, res.Status, res.Output)
		assert.Equal(t, want, names(res.Reports), args)
	}
}

func TestGoTestAndTheCommandShareBaselinesAndFolders(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	recorded := u.Test("TestTTFT/cold", "update").Report()
	same := run(u, "ttft/cold --strict")
	assert.Zero(t, same.Status, same.Output)
	assert.Equal(t, recorded.Baseline.Path, same.Report().Baseline.Path)
	assert.Equal(t, filepath.Dir(recorded.Dir), filepath.Dir(same.Report().Dir))

	slower := run(u, "ttft/cold --engine.prefill_ms 10000")
	assert.Equal(t, 1, slower.Status)
	assert.Contains(t, slower.Output, "tare: TestTTFT/cold: FAIL: at 100 tokens")
}

func TestExitStatusIsThatOfTheTest(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]int{
		"ttft/cold": 0, "ttft/cold --strict": 1, "ttft/cold --strict --update": 0, "serving --strict": 0,
		"serving --require_url": 1, "serving ttft --serving.slo.ttft_ms 0.001": 1, "serving --output_dir tare.yaml": 1,
		"serving --config none.yaml": 2,
	} {
		res := run(newUser(t), args)
		assert.Equal(t, want, res.Status, "%s\n%s", args, res.Output)
	}
}

func TestAdviceIsACommandThatRuns(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	clean := slices.Clone(u.Env)
	u.Env = append(u.Env, "TARE_SERVING_INPUT_TOKENS=33")
	res := u.Tare("run", "serving", "--sweep", "serving.concurrency=1,3", "--revision", "it's new", "--api_key", "sesame-sesame")
	require.Len(t, res.Reports, 2, res.Output)
	swept := res.Reports[1]
	_, command, _ := strings.Cut(swept.Next[0], "record one: ")
	assert.Regexp(t, `^tare run serving .* --update$`, command)
	assert.NotContains(t, res.Output, "sesame")
	assert.NotContains(t, res.Output, "go test")

	u.Env = clean
	again := u.Run(u.Command("sh", "-c", command)).Report()
	assert.Equal(t, swept.Workload, again.Workload)
	assert.Equal(t, "it's new", again.Commit)
	assert.True(t, again.Baseline.Stored)
}

func TestTheOnlyTimeLimitIsItsOwn(t *testing.T) {
	t.Parallel()
	res := run(newUser(t), "serving --serving.rate 0.001 --timeout 1m")
	assert.Equal(t, 1, res.Status)
	assert.Contains(t, res.Report().Reasons[0], "pass --timeout 43m0s or more")
	assert.Regexp(t, `tare run serving .*--serving.rate=0.001 --timeout=43m0s$`, res.Report().Next[0])

	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer hung.Close()
	res = run(newUser(t), "serving --timeout 1s --url "+hung.URL)
	assert.Equal(t, 1, res.Status)
	assert.Contains(t, res.Report().Reasons[0], "raise --timeout")
}
