package shards_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// needNamespace asks for the programs, and for the right to make a network namespace.
func needNamespace(t *testing.T, programs ...string) {
	for _, program := range append(programs, "bash", "unshare", "ip") {
		testsupport.Need(t, program)
	}
	out, err := exec.Command("unshare", "--net", "true").CombinedOutput()
	if err != nil && os.Getenv("_TARE_NEED_ALL") == "" {
		t.Skipf("needs root: %s", out)
	}
	require.NoError(t, err, "%s", out)
}

// gently lets a script stop its daemons, should it outlive the test.
func gently(cmd *exec.Cmd) *exec.Cmd {
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, time.Minute
	return cmd
}

// A cluster is a user of two Slurm nodes, with a light load and wide limits.
type cluster struct {
	*testsupport.User
	t       *testing.T
	scratch string   // the nodes' own folders are in it
	script  []string // run.sh and its options
}

func newCluster(t *testing.T) *cluster {
	needNamespace(t, "slurmctld", "slurmd", "srun")
	c := &cluster{User: testsupport.NewUser(t), t: t, scratch: t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(c.Dir, "light load.yaml"), []byte(`
concurrency: 2
num_sessions: 4
dispatch_drift_threshold_ms: 20000
delivery_lag_threshold_ms: 20000
server_pacing_threshold_ms: 20000
text: {num_response_chunks: 5, server_ttfc_ms: 10}
serving: {num_requests: 41, rate: 40, output_tokens: 4, slo: {ttft_ms: 60000}}
`), 0o666))
	c.Env = append(c.Env, "TARE_CONFIG=light load.yaml")
	c.script = []string{testsupport.Path("deploy", "slurm", "run.sh"), "-b", filepath.Dir(testsupport.TareBinary(t)), "-t", c.scratch, "-l", "2"}
	return c
}

func (c *cluster) command(args ...string) *exec.Cmd {
	return gently(c.Command(testsupport.Path("deploy", "slurm", "sandbox.sh"), append([]string{testsupport.TareBinary(c.t)}, args...)...))
}

// tally counts reports by their test and, for serving, their shards' nodes.
func tally(reports []*report.Report) map[string]int {
	counts := map[string]int{}
	for _, r := range reports {
		name := r.Name
		for _, s := range r.Shards {
			name += " " + s.Node
		}
		counts[name]++
	}
	return counts
}

func TestSlurmRunsAndMerges(t *testing.T) {
	for name, launcher := range map[string][]string{"login node": nil, "sbatch": {"sbatch", "--wait", "--output=batch.log"}} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.Env = append(c.Env, "TARE_UPDATE=1")
			result := c.Run(c.command(append(launcher, c.script...)...))
			log, _ := os.ReadFile(filepath.Join(c.Dir, "batch.log")) // only sbatch has one
			require.Zero(t, result.Status, "%s%s", result.Output, log)
			require.Equal(t, map[string]int{"TestPreflight/chat": 2, "TestServing n1": 1, "TestServing n2": 1, "TestServing n1 n2": 1}, tally(result.Reports))
			pooled := result.Reports[len(result.Reports)-1]
			assert.Equal(t, report.Pass, pooled.Verdict)
			assert.Equal(t, report.Requests{Scheduled: 41, OK: 41}, pooled.Requests)
			assert.FileExists(t, pooled.Baseline.Path)
			left, err := os.ReadDir(c.scratch)
			require.NoError(t, err)
			assert.Empty(t, left)
		})
	}
}

// loadOn returns the process that runs TestServing on one of c's nodes, or 0.
func (c *cluster) loadOn(node string) int {
	folders, _ := filepath.Glob("/proc/[0-9]*") // the pattern is sound
	for _, proc := range folders {
		// A process may end at any moment, and then matches nothing.
		if cwd, _ := os.Readlink(proc + "/cwd"); filepath.Dir(cwd) == c.scratch && strings.HasSuffix(cwd, "."+node) {
			if args, _ := os.ReadFile(proc + "/cmdline"); strings.HasPrefix(string(args), "./tare\x00run\x00serving") {
				pid, _ := strconv.Atoi(filepath.Base(proc))
				return pid
			}
		}
	}
	return 0
}

func TestSlurmKeepsTheOtherResultsWhenARankIsKilled(t *testing.T) {
	c := newCluster(t)
	c.Env = append(c.Env, "TARE_SERVING_RATE=10") // leaves seconds in which to kill it
	wait, pid := c.Start(c.command(c.script...)), 0
	if assert.Eventually(t, func() bool { pid = c.loadOn("n2"); return pid != 0 }, 2*time.Minute, 20*time.Millisecond) {
		assert.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	result := wait()
	assert.Equal(t, 1, result.Status, result.Output)
	assert.Contains(t, result.Output, "tare: missing shard 1 of 2")
	assert.Contains(t, result.Output, "what the nodes measured is kept in tare-report/shards/job-")
	require.Equal(t, map[string]int{"TestPreflight/chat": 2, "TestServing n1": 1}, tally(result.Reports))
	assert.Len(t, result.Lines(result.Reports[2]), 21)
}

func TestSlurmSendsNoLoadAfterAFailedPreflight(t *testing.T) {
	c := newCluster(t)
	c.Env = append(c.Env, "TARE_DISPATCH_DRIFT_THRESHOLD_MS=0.000001", "TARE_STRICT=1")
	result := c.Run(c.command(c.script...))
	assert.Equal(t, 1, result.Status, result.Output)
	assert.Contains(t, result.Output, "the preflight did not pass")
	assert.Contains(t, result.Output, "delivered nothing")
	assert.Equal(t, map[string]int{"TestPreflight/chat": 2}, tally(result.Reports))
}

func TestSlurmMakesShardsOnlyOfSeveralTasks(t *testing.T) {
	c := newCluster(t)
	c.Env = append(c.Env, "TARE_SERVING_NUM_REQUESTS=4", "serve="+testsupport.FidelityBinary(t)+" -test.run=TestServing")
	result := c.Run(c.command("sh", "-ec", `srun -N1 $serve; salloc -N2 -n2 $serve; sbatch --wait -N2 -n2 --wrap="$serve"; srun -N2 $serve`))
	require.Zero(t, result.Status, result.Output)
	assert.Equal(t, map[string]int{"TestServing": 3, "TestServing n1": 1, "TestServing n2": 1}, tally(result.Reports))
}

func TestKubernetesAcceptsTheManifests(t *testing.T) {
	needNamespace(t, "etcd", "kube-apiserver", "kubectl", "openssl")
	u := testsupport.NewUser(t)
	result := u.Run(gently(u.Command(testsupport.Path("deploy", "kubernetes", "validate.sh"))))
	require.Zero(t, result.Status, result.Output)
	assert.Regexp(t, `job.batch/tare-\w+ created \(server dry run\)`, result.Output)
	assert.Contains(t, result.Output, `unknown field "spec.paralellism"`)
}
