// Package shards_test runs TestServing as several processes, and merges them.
package shards_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/mockserver"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

// A site is a user, and a server that notes each prompt.
type site struct {
	*testsupport.User
	t       *testing.T
	mu      sync.Mutex
	prompts []string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{User: testsupport.NewUser(t), t: t}
	mock := mockserver.New(mockserver.Config{Text: mockserver.Schedule{First: 20 * time.Millisecond, Gap: time.Millisecond}})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); len(body) > 0 {
			r.Body = io.NopCloser(bytes.NewReader(body))
			s.mu.Lock()
			s.prompts = append(s.prompts, gjson.GetBytes(body, "messages.0.content").Str)
			s.mu.Unlock()
		}
		mock.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.Env = append(s.Env, "TARE_URL="+server.URL, "TARE_WARMUP=0", "TARE_SERVING_OUTPUT_TOKENS=4")
	testsupport.FidelityBinary(t) // so that building is no part of the time to a start
	return s
}

func (s *site) received() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.prompts)
}

func startIn(d time.Duration) string {
	return "shard.start_at=" + time.Now().Add(d).UTC().Format(time.RFC3339Nano)
}

// runShards runs all shards at once, with the output folders node0, node1 and so on.
func (s *site) runShards(count int, settings ...string) {
	var waits []func() testsupport.Result
	for i := range count {
		own := []string{fmt.Sprint("shard.index=", i), fmt.Sprint("shard.count=", count), fmt.Sprint("output_dir=node", i)}
		waits = append(waits, s.Start(s.TestCommand("^TestServing$", append(own, settings...)...)))
	}
	for _, wait := range waits {
		result := wait()
		require.Zero(s.t, result.Status, result.Output)
	}
}

func (s *site) merge(args ...string) testsupport.Result {
	return s.Tare(append([]string{"merge", "-o", "tare-report"}, args...)...)
}

// offered returns when each request was due, after the common start and with any
// lateness of its shard taken off. A stall of the host moves none of these.
func offered(r *report.Report, lines []metrics.Line) map[int]time.Duration {
	due := map[int]time.Duration{}
	for _, l := range lines {
		due[l.ID] = l.Ready.Sub(clients.Stamp(r.Shards[l.ID%len(r.Shards)].BeganNS))
	}
	return due
}

func TestTwoShardsOfferWhatOneMachineWould(t *testing.T) {
	s := newSite(t)
	s.runShards(2, "serving.num_requests=201", "serving.rate=100", startIn(2*time.Second))
	assert.Len(t, s.received(), 201)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(s.received()))), 201, "no prompt is shared")

	half := s.merge("node0")
	assert.Equal(t, 1, half.Status)
	assert.Contains(t, half.Output, "missing shard 1 of 2")
	assert.NoDirExists(t, s.OutputDir())

	result := s.merge("node0", "node1")
	require.Zero(t, result.Status, result.Output)
	r := result.Report()
	assert.Equal(t, report.Requests{Scheduled: 201, OK: 201}, r.Requests)
	due := offered(r, result.Lines(r))
	require.Len(t, due, 201)
	assert.InEpsilon(t, 100, 200/(due[200]-due[0]).Seconds(), 0.03)
	for _, shard := range r.Shards {
		assert.InDelta(t, shard.LateMS, shard.BeganAt.Sub(shard.StartAt).Seconds()*1000, 0.001, "it began at the start, or says how late")
	}
	assert.Regexp(t, `(?s)0 of 2 .* 101 .*1 of 2 .* 100 `, result.Output)
	assert.FileExists(t, filepath.Join(s.OutputDir(), "index.html"))
	bench, err := os.ReadFile(filepath.Join(s.OutputDir(), "bench.txt"))
	require.NoError(t, err)
	assert.Contains(t, string(bench), "BenchmarkServing")
}

func TestALateShardSaysSoAndSendsNoBurst(t *testing.T) {
	s := newSite(t)
	began := time.Now()
	s.runShards(2, "serving.num_requests=21", "serving.rate=50", "serving.arrival=constant", startIn(-time.Minute))
	result := s.merge(".")
	r := result.Report()
	for i, shard := range r.Shards {
		assert.Contains(t, result.Output, fmt.Sprintf("warning: shard %d was late", i))
		assert.GreaterOrEqual(t, shard.LateMS, 60_000.0)
		assert.WithinRange(t, shard.BeganAt, began, time.Now())
	}
	lines := result.Lines(r)
	require.Len(t, lines, 21)
	due := offered(r, lines)
	for _, l := range lines {
		assert.InDelta(t, time.Duration(l.ID)*20*time.Millisecond, due[l.ID], 1000)
		assert.GreaterOrEqual(t, l.Sent, l.Ready)
	}
}

func TestAClosedLoopSplitsItsTotalsExactly(t *testing.T) {
	s := newSite(t)
	s.runShards(3, "serving.num_requests=23", "serving.concurrency=5")
	r := s.merge("node2", "node0", "node1").Report()
	assert.Len(t, s.received(), 23)
	for i, want := range []struct{ requests, slots int }{{9, 2}, {9, 2}, {5, 1}} {
		assert.Equal(t, want.requests, r.Shards[i].Requests.OK)
		assert.LessOrEqual(t, r.Shards[i].PeakConcurrency, want.slots)
	}
}

func TestAnInterruptedShardIsNotMerged(t *testing.T) {
	s := newSite(t)
	cmd := s.TestCommand("^TestServing$", "shard.index=1", "shard.count=2", "output_dir=node1", "serving.num_requests=2000", "serving.rate=20")
	wait := s.Start(cmd)
	require.Eventually(t, func() bool { return len(s.received()) > 0 }, time.Minute, 10*time.Millisecond)
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Skip(err) // Windows has no such signal
	}
	assert.Equal(t, 1, wait().Status)
	result := s.merge("node1")
	assert.Equal(t, 1, result.Status)
	assert.Regexp(t, `shard 1 of 2 \(node .*, in node1.*\) is cut short.*interrupted`, result.Output)
}

func TestOnlyTheMergeTouchesAGoldenFile(t *testing.T) {
	s := newSite(t)
	s.runShards(2, "serving.num_requests=8", "update", "reset", startIn(10*time.Second))
	baselines := filepath.Join(s.Dir, "testdata", "baselines")
	first := s.merge("node0", "node1")
	assert.Contains(t, first.Output, "TARE_UPDATE=1 tare merge -o tare-report node0 node1")
	assert.NoDirExists(t, baselines)
	assert.Equal(t, 1, s.merge("--require-baseline", "node0", "node1").Status)

	stored := s.merge("--update", "node0", "node1").Report()
	require.FileExists(t, stored.Baseline.Path)
	assert.Equal(t, report.Pass, s.merge("--strict", "--require-baseline", "node0", "node1").Report().Verdict)

	// Against these rounds, any TTFT is above the middle and within the range.
	store := baseline.Store{Dir: baselines}
	files, err := store.List(stored.Machine, "serving-chat")
	require.NoError(t, err)
	require.NoError(t, store.Reset(files[0].Key, nil, baseline.Run{RecordedAt: time.Now(), Series: map[string][][]float64{
		"ttft_ms p50": {{1}, {1}, {1e6}}, "ttft_ms p90": {{1e6}}, "output_tokens_per_s": {{0.001}},
	}}))
	noisy := s.merge("node0", "node1")
	assert.Equal(t, report.Inconclusive, noisy.Report().Verdict)
	assert.Zero(t, noisy.Status)
	assert.Equal(t, 1, s.merge("--strict", "node0", "node1").Status)

	require.NoError(t, os.WriteFile(stored.Baseline.Path, []byte("damaged"), 0o666))
	s.runShards(2, "serving.num_requests=8", "reset") // would fail if it read the file
	after, err := os.ReadFile(stored.Baseline.Path)
	require.NoError(t, err)
	assert.Equal(t, "damaged", string(after))
}

func TestTheMergeMayOverruleTheShardsObjectives(t *testing.T) {
	s := newSite(t)
	s.runShards(2, "serving.num_requests=8", "serving.slo.ttft_ms=1", startIn(10*time.Second))
	missed := s.merge("node0", "node1")
	assert.Equal(t, 1, missed.Status)
	assert.Contains(t, missed.Output, "want at most 1 (serving.slo.ttft_ms)")

	assert.Equal(t, report.Pass, s.merge("--serving.slo.ttft_ms=600000", "node0", "node1").Report().Verdict)
	// The default, when it is given, counts as any other value does.
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "off.yaml"), []byte("serving: {slo: {ttft_ms: 0}}"), 0o666))
	assert.Equal(t, report.Info, s.merge("--config=off.yaml", "node0", "node1").Report().Verdict)
	s.Env = append(s.Env, "TARE_SERVING_SLO_TTFT_MS=0")
	assert.Equal(t, report.Info, s.merge("node0", "node1").Report().Verdict)
}

func TestAJobOfOneTaskIsAnOrdinaryRun(t *testing.T) {
	s := newSite(t)
	s.Env = append(s.Env, "SLURM_PROCID=0", "SLURM_NTASKS=1", "SLURM_STEP_ID=0")
	r := s.Test("^TestServing$", "serving.num_requests=8", "update").Report()
	assert.Empty(t, r.Shards)
	assert.True(t, r.Baseline.Stored)
}

func TestShardsSendWhatAnEarlierBaselineWasMadeOf(t *testing.T) {
	s := newSite(t)
	const talk = `{"id":1,"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}]}`
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "talk.jsonl"), []byte(talk), 0o666))
	store := baseline.Store{Dir: filepath.Join(s.Dir, "golden")}
	s.Env = append(s.Env, "TARE_BASELINE_DIR="+store.Dir, "TARE_SERVING_REQUESTS_FILE=talk.jsonl", "TARE_SERVING_NUM_REQUESTS=4")
	recorded := s.Tare("run", "serving", "--update", "--serving.max_rounds=1", "--output_dir=first").Output
	files, err := store.List(baseline.ThisMachine(), "serving-chat")
	require.NoError(t, err)
	require.Len(t, files, 1, recorded)
	file := files[0]
	require.NoError(t, os.Remove(store.Path(file.Key)))
	file.Workload["input"] = "requests e74b731080f39cce" // as commit 8e2cbc0 has it
	require.NoError(t, store.Reset(file.Key, file.Prompts, file.Runs[0]))

	s.runShards(2, startIn(2*time.Second))
	r := s.merge("node0", "node1").Report()
	assert.True(t, r.Baseline.Found)
	assert.Contains(t, fmt.Sprint(r.Warnings), "read this file otherwise")
}
