// Package ollama_test runs the README's commands against a real Ollama, at its default context.
package ollama_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

func TestTheREADMEsCommands(t *testing.T) {
	testsupport.Need(t, "ollama")
	url := testsupport.Ollama(t, testsupport.TinyModel(t, "-dim", "64", "-heads", "1", "-ff", "1024"))
	u := testsupport.NewUser(t)
	u.Env = append(u.Env, "TARE_TTFT_MAX_ROUNDS=3", "TARE_SERVING_MAX_ROUNDS=3") // and none more to look for rare stalls

	recorded := u.Tare("run", "--url", url, "--update")
	require.Zero(t, recorded.Status, recorded.Output)
	require.Len(t, recorded.Reports, 3, recorded.Output)
	for _, r := range recorded.Reports {
		assert.True(t, r.Baseline.Stored, recorded.Output)
		assert.Zero(t, r.Requests.Failed, r.Name)
	}
	for _, r := range recorded.Reports[:2] {
		assert.Regexp(t, "the default length 4096 is left out.*OLLAMA_CONTEXT_LENGTH", strings.Join(r.Notes, "\n"))
		assert.GreaterOrEqual(t, r.Metrics["ttft_ms/1024"].N, 60, "five rounds, or more if they are in doubt")
	}
	assert.NotContains(t, recorded.Output, "vLLM")
	assert.GreaterOrEqual(t, recorded.Reports[2].Metrics[report.MetricTPOT].N, 160)

	// The limits are wide, so that the verdicts do not depend on a quiet machine.
	u.Env = append(u.Env, "TARE_TTFT_NOISE_FLOOR_MS=20000", "TARE_SERVING_THROUGHPUT_LIMIT_PCT=100")
	for _, res := range []testsupport.Result{u.Tare("run", "--url", url), u.Test("TestTTFT|TestServing", "url="+url)} {
		assert.Zero(t, res.Status, res.Output)
		require.Len(t, res.Reports, 3, res.Output)
		for _, r := range res.Reports {
			assert.Equal(t, report.Pass, r.Verdict, res.Output)
		}
	}

	chosen := u.Tare("run", "ttft/warm", "--url", url, "--ttft.prompt_lengths", "4096")
	assert.Equal(t, 1, chosen.Status)
	assert.Contains(t, chosen.Report().Reasons[0], "OLLAMA_CONTEXT_LENGTH")
}
