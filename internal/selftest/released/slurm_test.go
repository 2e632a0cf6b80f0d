package released_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// stub stands for each of Slurm's commands and tare's. It notes its call, and runs nothing.
const stub = `#!/bin/sh
echo "${0##*/} $*" >>calls.txt
case ${0##*/} in
  squeue) echo '7 n[1-3]' ;;
  scontrol) printf 'n1\nn2\nn3\n' ;;
esac
`

var commonStart = regexp.MustCompile(`shard\.start_at=(\S+)`)

// runSlurmScript runs the script with stubs, and returns the calls that it made.
func runSlurmScript(t *testing.T, lead time.Duration, options ...string) string {
	u := testsupport.NewUser(t)
	bin := filepath.Join(u.Dir, "bin")
	require.NoError(t, os.Mkdir(bin, 0o700))
	for _, name := range strings.Fields("salloc squeue scontrol sbcast srun scancel tare fidelity.test") {
		require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte(stub), 0o700))
	}
	u.Env = append(u.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	began := time.Now().Add(-time.Second) // the start is in whole seconds
	result := u.Run(u.Command(testsupport.Path("deploy", "slurm", "run.sh"), options...))
	require.Zero(t, result.Status, result.Output)

	calls := readText(t, u.Dir, "calls.txt")
	require.Regexp(t, commonStart, calls)
	start, err := time.Parse(time.RFC3339, commonStart.FindStringSubmatch(calls)[1])
	require.NoError(t, err)
	assert.WithinRange(t, start.Add(-lead), began, time.Now())
	return calls
}

// These tests are not parallel: Linux will not run a new script while another
// goroutine's fork holds it open for writing.

func TestSlurmScriptKeepsItsDefaults(t *testing.T) {
	calls := runSlurmScript(t, 30*time.Second, "-b", "bin")
	assert.Regexp(t, `salloc .*--nodes=2 `, calls)
	assert.Regexp(t, `(?m)^sbcast .* /tmp/\S+$`, calls)
	assert.Contains(t, calls, "tare merge -o tare-report ")
}

func TestSlurmScriptKeepsItsOptions(t *testing.T) {
	calls := runSlurmScript(t, 500*time.Second, "-N", "3", "-o", "out", "-l", "500", "-b", "bin", "-t", "/scratch", "--", "--time=10")
	assert.Regexp(t, `salloc .*--nodes=3 .*--time=10`, calls)
	assert.Regexp(t, `(?m)^sbcast .* /scratch/\S+$`, calls)
	assert.Contains(t, calls, "tare merge -o out ")

	u := testsupport.NewUser(t)
	help := u.Run(u.Command(testsupport.Path("deploy", "slurm", "run.sh"), "-h"))
	assert.Zero(t, help.Status)
	assert.Contains(t, help.Output, "usage")
}
