//go:build unix

package baseline

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// child returns a command that runs the calling test again, in which inChild
// gives s and name.
func child(t *testing.T, s Store, name string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	cmd.Env = append(os.Environ(), "BASELINE_TEST_DIR="+s.Dir, "BASELINE_TEST_NAME="+name, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func inChild() (s Store, name string, ok bool) {
	dir := os.Getenv("BASELINE_TEST_DIR")
	return Store{dir}, os.Getenv("BASELINE_TEST_NAME"), dir != ""
}

func largeRun(commit string) Run {
	run := testRun(commit)
	run.Series["large"] = [][]float64{slices.Repeat([]float64{123.456}, 1000)}
	return run
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	// Old runs are dropped but prompts never are, so a prompt marks each update.
	const writers, updates = 4, 10
	if s, name, ok := inChild(); ok {
		for i := range updates {
			require.NoError(t, s.Add(testKey(), map[string]Prompt{fmt.Sprint(name, "/", i): {Words: 1}}, testRun(name)))
		}
		return
	}
	s := Store{filepath.Join(t.TempDir(), "new")}
	var cmds []*exec.Cmd
	for i := range writers {
		cmds = append(cmds, child(t, s, fmt.Sprint(i)))
		require.NoError(t, cmds[i].Start())
	}
	for _, cmd := range cmds {
		require.NoError(t, cmd.Wait())
	}
	f, err := s.Load(testKey())
	require.NoError(t, err)
	assert.Len(t, f.Prompts, writers*updates)
	assert.Equal(t, []string{s.Path(testKey())}, filesIn(t, s))
}

func TestAKillLosesNothing(t *testing.T) {
	if s, _, ok := inChild(); ok {
		for range 10_000 {
			fmt.Println("writing")
			require.NoError(t, s.Add(testKey(), nil, largeRun("killed")))
		}
		return
	}
	s := filled(t)
	for i := range 20 {
		cmd := child(t, s, "")
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		require.True(t, bufio.NewScanner(out).Scan())
		time.Sleep(time.Duration(i) * time.Millisecond) // to land all over a write
		require.NoError(t, cmd.Process.Kill())
		require.Error(t, cmd.Wait())
		require.Equal(t, "first", commits(t, s)[0])
	}

	// The worst that a kill can leave is a staged file, and no lock.
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(s.Path(testKey())), ".tare-write.tmp"), []byte("{"), 0o600))
	require.NoError(t, s.Add(testKey(), nil, testRun("after")))
	assert.Contains(t, commits(t, s), "after")
	assert.Equal(t, []string{s.Path(testKey())}, filesIn(t, s))
}

func TestAFullDiskLosesNothing(t *testing.T) {
	if s, _, ok := inChild(); ok {
		var limit syscall.Rlimit
		require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1000, Max: limit.Max}))
		addErr, resetErr := s.Add(testKey(), nil, largeRun("x")), s.Reset(testKey(), nil, largeRun("x"))
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) // -cover writes at exit
		require.ErrorIs(t, addErr, syscall.EFBIG)
		require.ErrorContains(t, resetErr, s.Path(testKey()))
		return
	}
	s := filled(t)
	before := content(t, s.Path(testKey()))
	out, err := child(t, s, "").CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Equal(t, before, content(t, s.Path(testKey())))
	assert.Equal(t, []string{s.Path(testKey())}, filesIn(t, s))
}
