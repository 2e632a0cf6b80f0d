package clock_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/clock"
)

func TestAKernelWithoutStampsGivesThePortableClock(t *testing.T) {
	if os.Getenv(clock.NoStampsEnv) == "" {
		assert.Equal(t, clock.Named("tuned").Tuned(), clock.Fallback("tuned") == "")
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), clock.NoStampsEnv+"=1")
		output, err := child.CombinedOutput()
		require.NoError(t, err, string(output))
		return
	}
	assert.Equal(t, "portable", clock.Named("tuned").String())
	assert.False(t, clock.Clock{}.Tuned())
	assert.Contains(t, clock.Fallback("tuned"), "no receive stamps")
	assert.Empty(t, clock.Fallback("portable"))
}
