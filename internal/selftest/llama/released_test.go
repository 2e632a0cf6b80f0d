package llama_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestAReleasedBaselineGatesTheCommand(t *testing.T) {
	// The noise floor is far above a stall, and far below what the larger model adds.
	same := serve(t, "256")
	slower := testsupport.LlamaServer(t, testsupport.TinyModel(t, "-dim", "256", "-heads", "4", "-ff", "16384"))
	released := testsupport.ReleasedFidelityBinary(t)
	u := testsupport.NewUser(t)
	u.Env = append(u.Env, "PATH=", "TARE_TTFT_PROMPT_LENGTHS=1024", "TARE_TTFT_REPEATS=2", "TARE_TTFT_MAX_ROUNDS=3", "TARE_TTFT_NOISE_FLOOR_MS=200")
	recorded := u.Run(u.Command(released, "-test.run=TestTTFT/cold", "-tare.url="+same, "-tare.update"))
	require.True(t, recorded.Report().Baseline.Stored, recorded.Output)

	res := u.Tare("run", "ttft/cold", "--url", same, "--strict")
	assert.Zero(t, res.Status, res.Output)
	assert.True(t, res.Report().Baseline.Found)

	res = u.Tare("run", "ttft/cold", "--url", slower)
	assert.Equal(t, 1, res.Status, res.Output)
	assert.Contains(t, res.Report().Reasons[0], "ttft_ms/1024 p50 is FAIL")

	assert.Equal(t, 2, u.Tare("run", "ttft/cold", "--url", "127.0.0.1").Status)
}
