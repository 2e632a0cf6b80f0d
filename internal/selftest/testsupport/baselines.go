package testsupport

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
)

// ForgetHosts takes the host's state out of the golden files in dir. A planted slowdown then
// fails even if the machine that runs the test has become busy.
func ForgetHosts(t testing.TB, dir string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*", "*.json"))
	require.NoError(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		var f baseline.File
		require.NoError(t, json.Unmarshal(data, &f))
		for i := range f.Runs {
			f.Runs[i].Host = nil
		}
		data, err = json.Marshal(f)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, data, 0o600))
	}
}
