//go:build unix

// Package mockcmd_test holds what clients saw against what tare mock says it delivered.
package mockcmd_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

type counts struct{ Requests, Chunks int }

type truth struct {
	counts  map[string]counts
	firstMS map[string]float64 // p50
}

// startMock returns the two URLs, and the function that stops it.
func startMock(t *testing.T, u *testsupport.User, flags ...string) (mocks, engine string, stop func(os.Signal) truth) {
	cmd := u.Command(testsupport.TareBinary(t), append([]string{"mock", "--addr=127.0.0.1:0"}, flags...)...)
	cmd.Stderr = t.Output()
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	out := bufio.NewReader(pipe)
	url := func(label string) string {
		line, err := out.ReadString('\n')
		require.NoError(t, err)
		return strings.TrimSpace(strings.TrimPrefix(line, label))
	}
	return url("mocks:"), url("engine:"), func(signal os.Signal) truth {
		require.NoError(t, cmd.Process.Signal(signal))
		text, err := io.ReadAll(out)
		require.NoError(t, err)
		require.NoError(t, cmd.Wait())
		t.Logf("%s", text)
		_, table, _ := strings.Cut(string(text), "gap p99\n")
		told := truth{map[string]counts{}, map[string]float64{}}
		for row := range strings.Lines(table) {
			cells := strings.Fields(row)
			number := func(i int) float64 {
				v, err := strconv.ParseFloat(cells[i], 64)
				require.NoError(t, err)
				return v
			}
			told.counts[cells[0]], told.firstMS[cells[0]] = counts{int(number(1)), int(number(2))}, number(3)
		}
		return told
	}
}

func TestItServesAllMocksAndTheEngineAtOnce(t *testing.T) {
	u := testsupport.NewUser(t)
	require.NoError(t, os.WriteFile(filepath.Join(u.Dir, "mock.yaml"), []byte(`
text: {server_ttfc_ms: 30, server_tpoc_ms: 1}
tts: {server_ttfc_ms: 40, server_tpoc_ms: 1, num_response_chunks: 99}
stt: {server_ttfc_ms: 50, server_tpoc_ms: 1, num_response_chunks: 7}
`), 0o666))
	mocks, engine, stop := startMock(t, u, "--config=mock.yaml", "--tts.num_response_chunks=6", "--engine.decode_ms=10")
	want := map[string]struct {
		chunks  int
		firstMS float64
	}{"chat": {5, 30}, "completions": {5, 30}, "tts": {6, 40}, "realtime_tts": {6, 40}, "vajra_tts_stream": {6, 40}, "stt": {7, 50}, "engine/chat": {5, 10},
		"responses": {16, 30}, "messages": {5, 30}, "embeddings": {1, 30}, "engine/responses": {16, 10}, "engine/messages": {5, 10}}
	for row, w := range want {
		url := mocks
		pathway, ofEngine := strings.CutPrefix(row, "engine/")
		if ofEngine {
			url = engine
		}
		result := u.Test("^TestServing$", "url="+url, "serving.pathway="+pathway, "warmup=false",
			"serving.num_requests=3", "serving.input_tokens=4", "serving.output_tokens=5", "stt.input_seconds=0.1")
		assert.Equal(t, 3*w.chunks, result.Report().Totals.Chunks, result.Output)
	}
	told := stop(syscall.SIGTERM)
	assert.Len(t, told.counts, len(want))
	for row, w := range want {
		assert.Equal(t, counts{3, 3 * w.chunks}, told.counts[row], row)
		assert.GreaterOrEqual(t, told.firstMS[row], w.firstMS, "%s: a stall can only make it later", row)
	}
}

func TestTheOfficialClientsCountWhatWasDelivered(t *testing.T) {
	node, npm := testsupport.Need(t, "node"), testsupport.Need(t, "npm")
	u := testsupport.NewUser(t)
	installed := u.Run(u.Command(npm, "install", "--prefix=.", "--ignore-scripts", "--no-audit", "--no-fund", "openai@5.23.2", "@anthropic-ai/sdk@0.65.0"))
	require.Zero(t, installed.Status, installed.Output)
	script, err := os.ReadFile(filepath.Join("testdata", "client.mjs"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(u.Dir, "client.mjs"), script, 0o666))

	mocks, _, stop := startMock(t, u, "--text.server_ttfc_ms=20", "--text.server_tpoc_ms=2", "--text.num_response_chunks=11",
		"--tts.server_ttfc_ms=20", "--tts.server_tpoc_ms=2", "--tts.num_response_chunks=9")
	client := u.Command(node, "client.mjs", mocks+"/v1")
	client.Stderr = t.Output()
	out, err := client.Output()
	require.NoError(t, err)
	var saw map[string]counts
	require.NoError(t, json.Unmarshal(out, &saw))
	assert.Equal(t, map[string]counts{"chat": {4, 44}, "completions": {4, 28}, "tts": {4, 36},
		"responses": {4, 68}, "messages": {4, 20}, "embeddings": {4, 4}}, saw)
	assert.Equal(t, saw, stop(os.Interrupt).counts)
}
