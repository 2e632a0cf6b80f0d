package run_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/mockserver"
)

// frontEnds holds, for the command and for a test binary, the words that run the gate under
// load.
func frontEnds(t *testing.T) map[string][]string {
	return map[string][]string{
		"tare run": {testsupport.TareBinary(t), "run", "serving"},
		"go test":  {testsupport.FidelityBinary(t), "-test.v", "-test.run=TestServing|TestCapacity"},
	}
}

func TestFilesOutliveASignalAndAClosedPipe(t *testing.T) {
	t.Parallel()
	for name, words := range frontEnds(t) {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			t.Run(fmt.Sprint(name, " ", signal), func(t *testing.T) {
				u := newUser(t)
				u.Env = append(u.Env, "TARE_SERVING_RATE=5", "TARE_SERVING_NUM_REQUESTS=1000")
				cmd := u.Command(words[0], words[1:]...)
				reader, writer, err := os.Pipe()
				require.NoError(t, err)
				cmd.Stdout, cmd.Stderr = writer, writer
				require.NoError(t, cmd.Start())
				require.NoError(t, writer.Close())
				require.Eventually(t, func() bool {
					folders, _ := filepath.Glob(filepath.Join(u.OutputDir(), "*", "*")) // the pattern is sound
					return len(folders) > 0
				}, time.Minute, 10*time.Millisecond)

				require.NoError(t, reader.Close()) // as tee does on Ctrl-C
				require.NoError(t, cmd.Process.Signal(signal))
				require.Error(t, cmd.Wait())
				runs, err := report.ReadAll(u.OutputDir())
				require.NoError(t, err)
				require.Len(t, runs, 1)
				assert.Contains(t, runs[0].Reasons[0], "interrupted")
			})
		}
	}
}

func TestARunOutlivesItsReader(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	res := u.Run(u.Command("sh", "-c", "tare run | read line"))
	assert.Len(t, res.Reports, 3, res.Output)
}

func TestASignalWhileAPassingCheckWritesItsFilesFailsTheRun(t *testing.T) {
	t.Parallel()
	for name, words := range frontEnds(t) {
		// The step summary is written last. As a pipe, it holds the run there.
		u := newUser(t)
		summary := filepath.Join(u.Dir, "summary")
		require.NoError(t, syscall.Mkfifo(summary, 0o600))
		u.Env = append(u.Env, "GITHUB_STEP_SUMMARY="+summary)
		cmd := u.Command(words[0], words[1:]...)
		wait := u.Start(cmd)
		require.Eventually(t, func() bool {
			_, err := os.Stat(filepath.Join(u.OutputDir(), "index.html"))
			return err == nil
		}, time.Minute, 10*time.Millisecond)
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		time.Sleep(time.Second) // for the signal to be delivered
		pipe, err := os.OpenFile(summary, os.O_RDWR, 0)
		require.NoError(t, err)

		res := wait()
		require.NoError(t, pipe.Close())
		assert.Equal(t, report.Info, res.Report().Verdict, name)
		assert.Equal(t, 1, res.Status, res.Output)
		assert.Contains(t, res.Output, "interrupted", name)
	}
}

func TestARunThatCannotFitIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	const memory, files = "ulimit -v 4000000", "ulimit -n 64"
	for command, says := range map[string]string{
		memory + "; tare run serving --serving.num_requests 100000000":                                                         "too little memory",
		memory + "; tare run serving --serving.input_tokens 1000000 --serving.concurrency 1000 --serving.num_requests 1000":    "too little memory",
		memory + "; tare run serving --serving.pathway stt --stt.input_seconds 3600 --stt.sample_rate 384000":                  "stt.input_seconds",
		memory + "; tare run preflight/stt --check_stt --stt.input_seconds 3600 --stt.sample_rate 384000":                      "too little memory",
		memory + "; tare run preflight/chat --num_sessions 10000000":                                                           "too little memory",
		files + "; tare run serving --serving.concurrency 100 --serving.num_requests 100":                                      "too few file descriptors",
		files + "; tare run serving --url " + slowServer(t) + " --warmup=false --serving.rate 1000 --serving.num_requests 200": "too few file descriptors",
	} {
		u := newUser(t)
		res := u.Run(u.Command("sh", "-c", command))
		assert.Equal(t, 1, res.Status, res.Output)
		assert.Regexp(t, "^host: .*"+says, res.Report().Reasons[0], command)
	}
	u := newUser(t)
	assert.Zero(t, u.Run(u.Command("sh", "-c", memory+"; tare run serving")).Status, "the usual run fits")
}

func slowServer(t *testing.T) (url string) {
	srv, err := mockserver.Listen(mockserver.Config{Text: mockserver.Schedule{First: 5 * time.Second}})
	require.NoError(t, err)
	t.Cleanup(srv.Close)
	return srv.URL
}
