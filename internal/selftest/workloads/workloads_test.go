// Package workloads_test sends each kind of workload through the command.
package workloads_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/mockserver"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

// A server is the mock engine, and keeps the bodies that it gets.
type server struct {
	url    string
	mu     sync.Mutex
	bodies []string
}

// serve starts a server that fails the requests for which refuse is true.
func serve(t *testing.T, refuse func(body string) bool) *server {
	s, engine := &server{}, mockserver.New(mockserver.Config{Engine: &mockserver.Engine{Decode: time.Millisecond, Slots: 64}})
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.bodies = append(s.bodies, string(body))
		s.mu.Unlock()
		if refuse != nil && refuse(string(body)) {
			http.Error(w, "planted", http.StatusInternalServerError)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		engine.ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	s.url = listener.URL
	return s
}

// args turns name=value into flags of the gate under load.
func args(check string, given ...string) []string {
	all := []string{"run", check, "--ttft.noise_floor_ms=2000", "--serving.throughput_limit_pct=99"}
	for _, s := range given {
		if !strings.HasPrefix(s, "--") {
			s = "--serving." + s
		}
		all = append(all, s)
	}
	return all
}

func (s *server) run(t *testing.T, given ...string) (*report.Report, []metrics.Line, string) {
	t.Helper()
	res := testsupport.NewUser(t).Tare(args("serving", append(given, "--url="+s.url)...)...)
	return res.Report(), res.Lines(res.Report()), res.Output
}

func file(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	return path
}

func TestAConversationCarriesTheServersAnswers(t *testing.T) {
	t.Parallel()
	s := serve(t, nil)
	r, lines, output := s.run(t, "turns=3", "num_requests=12", "think_s=0.2", "input_tokens=320", "output_tokens=3", "prefix_tokens=64")
	require.Equal(t, report.Requests{Scheduled: 12, OK: 12}, r.Requests, output)
	last := gjson.Parse(s.bodies[len(s.bodies)-1])
	assert.Equal(t, `["system","user","assistant","user","assistant","user"]`, last.Get("messages.#.role").Raw)
	assert.Equal(t, "tok tok tok ", last.Get("messages.4.content").Str)

	ended := map[int]clients.Stamp{}
	for _, l := range lines {
		assert.Equal(t, 64+320*l.Turn+3*(l.Turn-1), *l.PromptTokens)
		if l.Turn > 1 {
			assert.Equal(t, 200*time.Millisecond, l.Ready.Sub(ended[l.Session]))
		}
		ended[l.Session] = l.Ended
	}
	assert.Equal(t, 4, r.Metrics["ttft_ms/turn3"].N)
	assert.InDelta(t, 64.0/384, *r.Metrics["cached_fraction/turn1"].Max, 0.01)
	assert.InDelta(t, 0.68, *r.Metrics["cached_fraction/turn3"].P50, 0.02)
}

func TestAFailedTurnEndsItsSession(t *testing.T) {
	t.Parallel()
	s := serve(t, func(body string) bool { return gjson.Get(body, "messages.#").Int() == 3 })
	r, lines, output := s.run(t, "turns=5", "num_requests=10", "output_tokens=2")
	assert.Equal(t, report.Fail, r.Verdict)
	assert.Len(t, lines, 4)
	assert.Contains(t, output, "10 scheduled, 2 ok, 2 failed, 6 not sent")
	assert.Contains(t, output, "6 turns were not sent, since a failed turn ends its session")
}

func TestARecordedRequestArrivesUnchanged(t *testing.T) {
	t.Parallel()
	const body = `{"model":%q,"messages":[{"role":"system","content":"%sBe <brief> & kind."},
		{"role":"user","content":[{"type":"text","text":"What is this?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]},
		{"role":"assistant","content":null,"tool_calls":[{"id":"c1","type":"function","function":{"name":"look","arguments":"{\"x\": 1}"}}]},
		{"role":"tool","tool_call_id":"c1","content":"a scale"}],
		"tools":[{"type":"function","function":{"name":"look","parameters":{"type":"object"}}}],"seed":12345678901234567890,"max_completion_tokens":3,%s}`
	s := serve(t, nil)
	r, _, output := s.run(t, "requests_file="+file(t, "[", fmt.Sprintf(body, "theirs", "", `"stream":false,"timestamp":5,"session_id":"s"`), "]"))
	require.Equal(t, report.Requests{Scheduled: 1, OK: 1}, r.Requests, output)
	got := s.bodies[len(s.bodies)-1]
	assert.JSONEq(t, fmt.Sprintf(body, mockserver.Model, regexp.MustCompile(`\[\d{12}\] `).FindString(got), `"stream":true,"stream_options":{"include_usage":true}`), got)
	assert.Contains(t, got, "12345678901234567890")
}

// trace returns 40 requests over 4 s. Each has three blocks, and shares the first two with those of its group.
func trace(t *testing.T) string {
	var lines []string
	for i := range 40 {
		lines = append(lines, fmt.Sprintf(`{"timestamp":%d,"input_length":1500,"output_length":%d,"hash_ids":[%d,%d,%d]}`, 100*i, 1+i%5, i%4, 10+i%4, 100+i))
	}
	return file(t, lines...)
}

func TestATraceKeepsItsLengthsTimesAndPrefixes(t *testing.T) {
	t.Parallel()
	s, path := serve(t, nil), trace(t)
	for range 2 { // the second run finds nothing of the first
		r, lines, output := s.run(t, "trace_file="+path, "trace_speed=10")
		require.Equal(t, report.Requests{Scheduled: 40, OK: 40}, r.Requests, output)
		assert.Equal(t, []int{60000, 120, 60000, 120}, []int{r.Totals.InputTokens, r.Totals.OutputTokens, r.Totals.TraceInputTokens, r.Totals.TraceOutputTokens})
		assert.Contains(t, output, "the trace allows a cache hit rate of 61.4%, and the server reached 61.4%")
		slices.SortFunc(lines, func(a, b metrics.Line) int { return a.ID - b.ID })
		assert.Equal(t, 390*time.Millisecond, lines[39].Ready.Sub(lines[0].Ready))
	}
}

func TestARampIsKeptApartFromTheMeasuredRequests(t *testing.T) {
	t.Parallel()
	for _, load := range []string{"concurrency=4", "rate=40"} {
		r, lines, output := serve(t, nil).run(t, load, "rampup_s=1", "num_requests=20", "output_tokens=20")
		require.Equal(t, report.Requests{Scheduled: 20, OK: 20}, r.Requests, output)
		assert.Equal(t, 20, r.Metrics[report.MetricTTFT].N)
		assert.Equal(t, len(lines)-20, r.Metrics[report.MetricRampupTTFT].N)
		assert.Equal(t, len(lines)-20, r.Rampup.OK)
		start := slices.MinFunc(lines, func(a, b metrics.Line) int { return cmp.Compare(a.Ready, b.Ready) }).Ready
		for _, l := range lines {
			assert.Equal(t, l.Ready.Sub(start) < time.Second, l.Rampup, load)
		}
	}
}

func TestATimedRunWritesItsRecordsAsItGoes(t *testing.T) {
	t.Parallel()
	u := testsupport.NewUser(t)
	cmd := u.Command(testsupport.TareBinary(t), args("serving", "duration_s=300", "output_tokens=5")...)
	wait := u.Start(cmd)
	assert.Eventually(t, func() bool {
		paths, _ := filepath.Glob(filepath.Join(u.OutputDir(), "*", "*", "requests.jsonl"))
		data, _ := os.ReadFile(strings.Join(paths, ""))
		return bytes.Count(data, []byte("\n")) > 100
	}, time.Minute, 50*time.Millisecond)
	require.NoError(t, cmd.Process.Kill())
	wait()

	r, lines, output := serve(t, nil).run(t, "duration_s=1", "output_tokens=5")
	assert.Equal(t, report.Requests{Scheduled: len(lines), OK: len(lines)}, r.Requests, output)
	assert.Greater(t, r.Totals.DurationS, 0.5)
}

func TestEachWorkloadWorksInEveryGate(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: runs tare 32 times")
	}
	t.Parallel()
	for name, given := range map[string][]string{
		"made up": {"turns=2", "num_requests=8", "input_lengths=uniform(20,90)", "output_lengths=2:1,4:1", "prefix_tokens=32", "prefixes=2"},
		"timed":   {"duration_s=0.2", "rampup_s=0.1", "rate=50", "arrival=gamma", "burstiness=0.5", "output_tokens=2"},
		"trace":   {"trace_file=" + trace(t), "trace_speed=40"},
		"file":    {"output_tokens=3", "requests_file=" + file(t, `{"turns":["a","b"]}`, `{"prompt":"c","output_length":2}`, `[{"role":"user","content":"d"}]`)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, url := testsupport.NewUser(t), "--url="+serve(t, nil).url
			run := func(check string, more ...string) testsupport.Result {
				return u.Tare(args(check, slices.Concat(given, more, []string{url})...)...)
			}
			expect := func(res testsupport.Result, want ...report.Verdict) *report.Report {
				t.Helper()
				require.Contains(t, want, res.Report().Verdict, res.Output)
				return res.Report()
			}
			assert.True(t, expect(run("serving", "--update", "max_rounds=7"), report.Info).Baseline.Stored)
			whole := run("serving", "max_rounds=7")
			expect(whole, report.Pass)
			assert.Contains(t, expect(run("serving", "slo.e2e_ms=0.5"), report.Fail).Reasons[0], "serving.slo.e2e_ms")
			expect(run("paired-serving", "--against="+serve(t, nil).url, "max_turns=6"), report.Pass, report.Inconclusive)
			assert.Len(t, run("serving", "--sweep=serving.concurrency=2,3").Reports, 2)

			for index := range 2 {
				res := run("serving", "--shard.count=2", fmt.Sprint("--shard.index=", index), fmt.Sprint("--output_dir=shard", index))
				require.Zero(t, res.Status, res.Output)
			}
			merged := u.Tare("merge", "-o", u.OutputDir(), "shard0", "shard1")
			rounds := len(whole.Report().Rounds)
			assert.Equal(t, whole.Report().Requests.OK, rounds*merged.Report().Requests.OK, merged.Output)
			assert.Equal(t, whole.Report().Totals.OutputTokens, rounds*merged.Report().Totals.OutputTokens)
			assert.True(t, merged.Report().Baseline.Found)
		})
	}
}

func TestSettingsThatContradictEachOtherAreRefused(t *testing.T) {
	t.Parallel()
	timed := "requests_file=" + file(t, `{"prompt":"a","timestamp":1}`)
	for want, given := range map[string][]string{
		"serving.trace_file has times of its own":            {"trace_file=" + file(t, `{"timestamp":1,"input_length":9,"output_length":1}`), "rate=1"},
		"serving.prefixes has no effect":                     {"prefixes=2"},
		`serving.input_lengths: "zipf(2)"`:                   {"input_lengths=zipf(2)"},
		"a mix cannot be swept":                              {"--sweep=serving.input_lengths=8:1,9:1"},
		"has times of its own":                               {timed, "rate=1"},
		"need one of chat, completions, messages, responses": {"turns=2", "pathway=tts"},
		"line 1: it has messages, which the co":              {"requests_file=" + file(t, `[{"role":"user","content":"a"}]`), "pathway=completions"},
	} {
		res := testsupport.NewUser(t).Tare(args("serving", given...)...)
		assert.NotZero(t, res.Status)
		assert.Contains(t, res.Output, want)
	}
}

func TestThePreflightCertifiesConversations(t *testing.T) {
	res := testsupport.NewUser(t).Tare("run", "preflight/chat", "--text.turns=3", "--num_sessions=20", "--concurrency=4", "--text.num_response_chunks=3",
		"--text.server_ttfc_ms=10", "--text.server_tpoc_ms=5", "--dispatch_drift_threshold_ms=2000", "--delivery_lag_threshold_ms=2000", "--server_pacing_threshold_ms=2000")
	require.Equal(t, report.Pass, res.Report().Verdict, res.Output)
	assert.Equal(t, 20, res.Report().Requests.Pairing.Paired)
	assert.Contains(t, res.Output, "conversations of 3 turns")
	lines := res.Lines(res.Report())
	assert.Equal(t, lines[0].Ended, lines[1].Ready, "the time to build a body counts as lateness")
}

func TestAWindowStaysOpenForARequestOfEachUser(t *testing.T) {
	t.Parallel()
	r, lines, output := serve(t, nil).run(t, "turns=2", "think_s=1", "duration_s=0.01", "output_tokens=2", "concurrency=20")
	assert.Equal(t, 20, r.Requests.OK, output)
	assert.Len(t, lines, r.Requests.Scheduled, "the fill has a file of its own")
	assert.Greater(t, r.Totals.DurationS, 0.5)
	assert.Contains(t, output, "so the window was made ")
}
