package preflight_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

// quick returns the flags of a short run with wide limits, and then more.
func quick(more ...string) []string {
	return slices.Concat([]string{
		"concurrency=3", "num_sessions=6", "text.num_response_chunks=5", "text.server_ttfc_ms=20", "text.server_tpoc_ms=5",
		"dispatch_drift_threshold_ms=2000", "delivery_lag_threshold_ms=2000", "server_pacing_threshold_ms=2000",
	}, more)
}

const chat = "TestPreflight/chat"

func TestARunLeavesItsFiles(t *testing.T) {
	u := testsupport.NewUser(t)
	run := u.Test(chat, quick("verbose")...)
	r := run.Report()
	require.Equal(t, 0, run.Status, run.Output)
	assert.Equal(t, chat, r.Name)
	lines := run.Lines(r)
	require.Len(t, lines, 6)
	assert.Len(t, lines[0].Mock.Sent, 5)
	text, err := os.ReadFile(filepath.Join(u.OutputDir(), r.Dir, "report.txt"))
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		assert.Contains(t, run.Output, line, "verbose shows all of report.txt")
	}
	assert.FileExists(t, filepath.Join(u.OutputDir(), "index.html"))
	assert.FileExists(t, filepath.Join(u.OutputDir(), "bench.txt"))
	assert.Regexp(t, `\nSummary\n.*\n  TestPreflight/chat +PASS .*\n  page: .*index.html\n$`, run.Output)
	assert.NoDirExists(t, filepath.Join(u.Dir, "testdata"), "only update makes a golden file")
}

func TestImpossibleLimits(t *testing.T) {
	u := testsupport.NewUser(t)
	run := u.Test(chat, quick("delivery_lag_threshold_ms=0.00001", "update")...)
	assert.Equal(t, report.Fail, run.Report().Verdict)
	assert.Equal(t, 1, run.Status)
	assert.Contains(t, run.Output, "-test.run 'TestPreflight$/chat$'")

	run = u.Test(chat, quick("server_pacing_threshold_ms=0.00001", "update")...)
	assert.Equal(t, report.ServerAtCapacity, run.Report().Verdict)
	assert.Equal(t, 0, run.Status)
	assert.Contains(t, run.Output, "--- SKIP: "+chat)
	assert.Equal(t, 1, u.Test(chat, quick("server_pacing_threshold_ms=0.00001", "strict")...).Status)
	assert.NoDirExists(t, filepath.Join(u.Dir, "testdata"), "none of these runs may be stored")
}

func TestDriftWarnsAndLeavesTheVerdict(t *testing.T) {
	u := testsupport.NewUser(t)
	stored := u.Test(chat, quick("update")...).Report().Baseline
	require.True(t, stored.Stored)

	// Make the stored first chunk a hundred times as fast as any run can be.
	var golden map[string]any
	data, err := os.ReadFile(stored.Path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &golden))
	golden["runs"].([]any)[0].(map[string]any)["series"].(map[string]any)["client_observed_ttfc_ms p99"] = [][]float64{{0.2}}
	data, err = json.Marshal(golden)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(stored.Path, data, 0o600))

	r := u.Test(chat, quick()...).Report()
	assert.Equal(t, report.Pass, r.Verdict)
	assert.Contains(t, strings.Join(r.Warnings, "\n"), "client_observed_ttfc_ms p99 rose from 0.200 ms")
	assert.NotNil(t, gate(t, r, "request_delivery_ms").DriftPct)

	r = u.Test(chat, quick("concurrency=2")...).Report()
	assert.Nil(t, gate(t, r, "request_delivery_ms").DriftPct)
	assert.Contains(t, strings.Join(r.Notes, "\n"), "concurrency")
}

func TestSweep(t *testing.T) {
	run := testsupport.NewUser(t).Test(chat, quick("sweep=concurrency=1,2;text.server_tpoc_ms=1,2")...)
	require.Len(t, run.Reports, 4, run.Output)
	assert.Equal(t, chat+"/concurrency=2/text.server_tpoc_ms=1", run.Reports[2].Name)
	assert.Equal(t, "2", run.Reports[2].Workload["concurrency"])
	_, table, _ := strings.Cut(run.Output, "  sweep  ")
	assert.Regexp(t, `(?s)(`+chat+`/\S+ +PASS +\d.*){4}`, table)
}

func TestWhatIsNotAskedForSkipsEvenWhenStrict(t *testing.T) {
	run := testsupport.NewUser(t).Test("TestPreflight|Capacity|Paired|LongPrompt", "strict", "check_text=false", "check_completions=false",
		"check_tts=false", "check_realtime_tts=false", "check_vajra_tts=false", "check_stt=false")
	assert.Equal(t, 0, run.Status, run.Output)
	assert.Empty(t, run.Reports)
	for _, setting := range []string{"check_text", "check_vajra_tts", "capacity", "against", "long.profile"} {
		assert.Contains(t, run.Output, setting)
	}
}

func TestARunThatCannotFitIsRefusedAtOnce(t *testing.T) {
	// Each pathway would fit in this time, but not all six.
	run := testsupport.NewUser(t).Test("TestPreflight", "-test.timeout=100s")
	assert.Equal(t, 1, run.Status)
	require.Len(t, run.Reports, 6)
	assert.Contains(t, run.Reports[0].Reasons[0], "-timeout")
	assert.Zero(t, run.Reports[0].Requests.Scheduled)
}

func TestBadSettingsAreNamed(t *testing.T) {
	u := testsupport.NewUser(t)
	run := u.Test(chat, "concurrency=0")
	assert.NotZero(t, run.Status)
	assert.Contains(t, run.Output, "concurrency")

	u.Env = append(u.Env, "TARE_CONCURENCY=5")
	run = u.Test(chat)
	assert.Equal(t, 1, run.Status)
	assert.Contains(t, run.Output, "TARE_CONCURRENCY")
}

func TestTooFewFileDescriptorsBlameTheHost(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says what the limit is")
	}
	u := testsupport.NewUser(t)
	test := u.TestCommand(chat, quick("concurrency=200", "num_sessions=200")...)
	run := u.Run(u.Command("sh", append([]string{"-c", `ulimit -n 64 && exec "$@"`, "sh"}, test.Args...)...))
	assert.Contains(t, run.Report().Reasons[0], "host: too few file descriptors")

	test = u.TestCommand("TestCapacity/chat", quick("capacity", "concurrency=30", "capacity_max=60")...)
	run = u.Run(u.Command("sh", append([]string{"-c", `ulimit -n 80 && exec "$@"`, "sh"}, test.Args...)...))
	assert.Regexp(t, "the capacity may be higher.*too few file descriptors", run.Report().Warnings[0])
}

func TestCapacity(t *testing.T) {
	u := testsupport.NewUser(t)
	r := u.Test("TestCapacity/chat", quick("capacity", "capacity_max=6", "update")...).Report()
	assert.Equal(t, report.Pass, r.Verdict, r.Reasons)
	assert.Equal(t, 6.0, *gate(t, r, "capacity").Value)

	serve := func(concurrency string) string {
		r := u.Test("TestServing", "serving.num_requests=12", "serving.output_tokens=4", "engine.decode_ms=200", "engine.slots=12", "warmup=false", concurrency).Report()
		return strings.Join(r.Warnings, "\n")
	}
	assert.Contains(t, serve("serving.concurrency=12"), "certified for 6")
	assert.NotContains(t, serve("serving.concurrency=6"), "not certified")

	r = u.Test("TestCapacity/chat", quick("capacity", "delivery_lag_threshold_ms=0.00001")...).Report()
	assert.Equal(t, report.Fail, r.Verdict)
}
