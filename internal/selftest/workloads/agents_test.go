package workloads_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// agentSession has 5 requests, of 1,200 tokens in and 816 out. Its first 2 blocks are the opening, and it repeats 4 blocks of its own.
const agentSession = `{"block_size": 64, "hash_id_scope": "local", "tool_tokens": 100, "system_tokens": 30, "requests": [
	{"type": "s", "model": "big", "in": 200, "out": 5, "hash_ids": [1, 2, 3]},
	{"type": "subagent", "requests": [
		{"type": "n", "model": "small", "in": 100, "out": 400, "hash_ids": [7]},
		{"type": "n", "model": "small", "in": 150, "out": 4, "hash_ids": [7, 8], "think_time": 0.05}]},
	{"type": "subagent", "requests": [{"type": "n", "model": "small", "in": 250, "out": 400, "hash_ids": [20, 21, 22]}]},
	{"type": "s", "model": "big", "in": 500, "out": 7, "hash_ids": [1, 2, 3, 4, 5, 6, 9], "think_time": 3000}]}`

func agentFolder(t *testing.T, sessions int) string {
	dir := t.TempDir()
	for i := range sessions {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("trace_%d.json", i)), []byte(agentSession), 0o600))
	}
	return dir
}

func TestAnAgentTraceIsSentAsRecorded(t *testing.T) {
	t.Parallel()
	r, lines, output := serve(t, nil).run(t, "trace_file="+agentFolder(t, 2), "concurrency=1", "max_think_s=0.3", "models=recorded", "--headers=X-Session: {session}")
	require.Equal(t, report.Requests{Scheduled: 10, OK: 10}, r.Requests, output)
	assert.Equal(t, [4]int{2400, 2400, 1632, 1632}, [4]int{r.Totals.TraceInputTokens, r.Totals.InputTokens, r.Totals.TraceOutputTokens, r.Totals.OutputTokens})
	assert.InDelta(t, (4+4+2)*64/2400.0, *r.Totals.TraceCachedFraction, 1e-9)
	assert.InDelta(t, *r.Totals.TraceCachedFraction, *r.Totals.CachedFraction, 1e-9)
	assert.Equal(t, 6, r.Metrics["ttft_ms/model=small"].N)
	assert.Contains(t, output, "cuts 2 pauses of the trace to 300ms; the longest was 50m0s")

	turns, ids := map[int]metrics.Line{}, map[string]int{}
	for _, l := range lines {
		if ids[l.SessionID]++; l.Session == 1 {
			turns[l.Turn] = l
		}
	}
	assert.Len(t, ids, 2)
	assert.Equal(t, turns[1].Ended, turns[2].Ready)
	assert.Equal(t, turns[1].Ended, turns[4].Ready, "side by side")
	assert.Equal(t, 50*time.Millisecond, turns[3].Ready.Sub(turns[2].Ended))
	assert.Equal(t, 300*time.Millisecond, turns[5].Ready.Sub(max(turns[3].Ended, turns[4].Ended)))

	session, whole := r.Metrics["session_ms"], turns[5].Ended.Sub(turns[1].Sent).Seconds()*1000
	assert.Equal(t, 2, session.N)
	assert.Greater(t, *session.Min, 400.0)
	assert.Less(t, *session.Min, whole-299, "without the pause, and with the sub-agents once")
}

func TestAgentTracesInOtherForms(t *testing.T) {
	t.Parallel()
	s := serve(t, nil)
	line, err := json.Marshal(json.RawMessage(strings.ReplaceAll(agentSession, "400", "4")))
	require.NoError(t, err)
	compact := string(line)
	global := strings.Replace(compact, "local", "global", 1)
	for text, blocks := range map[string]float64{
		compact + "\r\n\r\n" + compact:              10,
		"\ufeff[" + compact + ",\n" + compact + "]": 10,
		global + global:                             4 + 16,
	} {
		r, _, output := s.run(t, "trace_file="+file(t, text), "concurrency=1", "max_think_s=0.01")
		require.Equal(t, 10, r.Requests.OK, output)
		assert.InDelta(t, blocks*64/2400, *r.Totals.TraceCachedFraction, 1e-9)
	}
}

func TestABadAgentTraceIsRefusedBeforeAnyLoad(t *testing.T) {
	t.Parallel()
	s := serve(t, nil)
	for text, cause := range map[string]string{
		agentSession[:300]: "session 1: the JSON is cut short",
		strings.Replace(agentSession, `"in": 150, `, "", 1):       "entry 2: entry 2: it lacks in or out",
		strings.Replace(agentSession, `"in": 500`, `"in": -1`, 1): "entry 4: in and out must be whole numbers",
		strings.Replace(agentSession, "[7]", `"7"`, 1):            "not a list of ids",
		strings.Replace(agentSession, "local", "mine", 1):         "neither local nor global",
	} {
		assert.Contains(t, testsupport.NewUser(t).Tare(args("serving", "--url="+s.url, "trace_file="+file(t, text))...).Output, cause)
	}
	assert.Empty(t, s.bodies)
}

func TestARecordedPauseIncludesTheSubAgents(t *testing.T) {
	t.Parallel()
	const session = `{"requests": [{"t": 0, "api_time": 1, "in": 9, "out": 1},
		{"type": "subagent", "t": 1, "requests": [{"t": 0, "api_time": 5, "in": 9, "out": 600}]},
		{"t": 6.25, "think_time": %g, "in": 9, "out": 1}]}`
	s := serve(t, nil)
	_, lines, _ := s.run(t, "trace_file="+file(t, fmt.Sprintf(session, 0.5)))
	assert.Equal(t, 250*time.Millisecond, lines[2].Ready.Sub(lines[1].Ended))
	_, lines, _ = s.run(t, "trace_file="+file(t, fmt.Sprintf(session, 2.5)))
	assert.Equal(t, max(lines[0].Ended.Add(2500*time.Millisecond), lines[1].Ended.Add(250*time.Millisecond)), lines[2].Ready)
}
