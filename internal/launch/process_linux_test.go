package launch

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/secret"
	_ "github.com/tarebench/tare/internal/settings"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "serve" {
		serve(os.Args[2], os.Args[3:])
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

// serve acts as llama-server does: it cleans up after one SIGTERM, and not after two. It notes
// each step in a file. Given a worker's command, it stops that itself.
func serve(notes string, worker []string) {
	note := func(text string) {
		f, _ := os.OpenFile(notes, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666) // the test misses the note
		fmt.Fprintln(f, text)
	}
	terms := make(chan os.Signal, 2)
	signal.Notify(terms, syscall.SIGTERM)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return
	}
	var child *exec.Cmd
	if len(worker) > 0 {
		child = exec.Command(worker[0], worker[1:]...)
		_ = child.Start() // the test misses its notes
	}
	note(strconv.Itoa(os.Getpid()))
	<-terms
	_ = listener.Close()
	select {
	case <-terms:
		note("second signal")
		return
	case <-time.After(300 * time.Millisecond):
	}
	if child != nil {
		_ = child.Process.Signal(syscall.SIGTERM) // as above
		_ = child.Wait()
	}
	fmt.Println("last line")
	note("clean")
}

// A trial is a command under way in a folder of its own, where SERVER stands for serve.
type trial struct {
	*Group
	t   *testing.T
	dir string
	log *Log
}

func try(t *testing.T, command string, grace time.Duration) trial {
	tr := trial{t: t, dir: t.TempDir(), log: NewLog("", secret.NewExactHider(nil))}
	self, err := os.Executable()
	require.NoError(t, err)
	command = strings.NewReplacer("SERVER", self+" serve notes", "WORKER", self+" serve worker").Replace(command)
	tr.log.Begin("launch 1")
	tr.Group, err = start(Command{Text: command, Dir: tr.dir}, tr.log, grace)
	require.NoError(t, err)
	t.Cleanup(tr.stop)
	return tr
}

func (tr trial) stop() {
	tr.Stop()
	require.NoError(tr.t, tr.Wait(context.Background()))
}

func (tr trial) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(tr.dir, name)) // it may not be there yet
	return string(data)
}

// pid waits for the first line of a file.
func (tr trial) pid(name string) int {
	require.Eventually(tr.t, func() bool { return strings.Contains(tr.read(name), "\n") }, time.Minute, pollEvery)
	pid, err := strconv.Atoi(strings.Fields(tr.read(name))[0])
	require.NoError(tr.t, err)
	return pid
}

func exists(pid int) bool { return syscall.Kill(pid, 0) == nil }

func TestAServerGetsOneSignalAndItsGraceHoweverItIsStarted(t *testing.T) {
	// Each command gives what the file out must hold in the end.
	for command, out := range map[string]string{
		`SERVER`:                                                   "",
		`SERVER > out 2>&1`:                                        "last line",
		`SERVER 2>&1 | cat | tee out`:                              "last line",
		`timeout 100 SERVER`:                                       "",
		`timeout 100 sh -c "SERVER | tee out"`:                     "last line",
		`setsid SERVER`:                                            "",
		`nohup SERVER > out 2>&1 &`:                                "last line",
		`( (setsid env -i SERVER >out 2>&1 &) & )`:                 "last line",
		`SERVER | while read l; do echo $l >out; done`:             "last line",
		`sleep 600 | SERVER`:                                       "",
		`while :; do SERVER; done`:                                 "",
		`trap '' TERM; SERVER`:                                     "",
		`trap 'kill $!; echo trap >out; exit' TERM; SERVER & wait`: "trap",
		`trap 'sleep 0.2 && echo trap >out; exit' TERM; SERVER & sleep 600`: "trap",
		`true & exec SERVER`: "", // which has a zombie
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			tr := try(t, command, time.Minute)
			pid := tr.pid("notes")
			select {
			case <-tr.Ended():
				t.Error("it counts as ended while its server runs")
			default:
			}
			tr.stop()
			assert.False(t, exists(pid))
			assert.Equal(t, fmt.Sprintf("%d\nclean\n", pid), tr.read("notes"))
			assert.Equal(t, out, strings.TrimSpace(tr.read("out")))
		})
	}
}

func TestAServerStopsItsOwnWorkers(t *testing.T) {
	t.Parallel()
	tr := try(t, "timeout 100 SERVER WORKER", time.Minute)
	server, worker := tr.pid("notes"), tr.pid("worker")
	tr.stop()
	assert.Equal(t, fmt.Sprintf("%d\nclean\n", server), tr.read("notes"))
	assert.Equal(t, fmt.Sprintf("%d\nclean\n", worker), tr.read("worker"))
	assert.Contains(t, tr.log.LastLines(), "last line")
}

func TestAPausedServerIsWokenToStop(t *testing.T) {
	t.Parallel()
	tr := try(t, "SERVER", time.Minute)
	require.NoError(t, syscall.Kill(tr.pid("notes"), syscall.SIGSTOP))
	tr.stop()
	assert.Contains(t, tr.read("notes"), "clean")
}

func TestWhatDoesNotEndIsKilled(t *testing.T) {
	const grace = 300 * time.Millisecond
	for _, command := range []string{
		`trap '' TERM; echo $$ >pid; exec sleep 600`,
		`trap 'setsid sleep 600 & echo $! >pid' TERM; echo $$ >pid; while :; do sleep 0.1; done`,
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			tr := try(t, command, grace)
			first := tr.pid("pid")
			began := time.Now()
			tr.stop()
			assert.Greater(t, time.Since(began), grace)
			assert.False(t, exists(first))
			assert.False(t, exists(tr.pid("pid")), "a child that was forked during the stop")
		})
	}
}

func TestAStopLeavesOtherProcessesAlone(t *testing.T) {
	t.Parallel()
	own := exec.Command("sh", "-c", "exit 7")
	require.NoError(t, own.Start())
	one, other := try(t, "SERVER &", time.Minute), try(t, "SERVER &", time.Minute)
	one.pid("notes")
	pid := other.pid("notes")
	one.stop()
	assert.True(t, exists(pid))
	assert.NotContains(t, other.read("notes"), "clean")
	assert.EqualError(t, own.Wait(), "exit status 7")
}

func TestHowACommandEnded(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]Exit{
		`test -z "$_TARE_LAUNCH"`: {OK: true, Text: "exit status 0"},
		"sleep 600 & exit 3":      {Text: "exit status 3"},
		"kill -KILL 0":            {Text: "signal: killed"},
	} {
		tr := try(t, command, time.Minute)
		<-tr.Ended()
		assert.Equal(t, want, tr.Exit(), command)
	}
}

func TestALostSupervisorIsReported(t *testing.T) {
	t.Parallel()
	g, err := Start(Command{Text: "kill -KILL $PPID"}, NewLog("", secret.NewExactHider(nil)))
	require.NoError(t, err)
	assert.ErrorContains(t, g.Wait(t.Context()), "may still run")
}

// Other Unix systems stop a command in this way.
func TestStoppingAProcessGroup(t *testing.T) {
	t.Parallel()
	cmd := exec.Command("sh", "-c", `trap 'echo term' TERM; echo ready; while :; do sleep 0.1; done`)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var word string
	_, err = fmt.Fscan(output, &word)
	require.NoError(t, err)

	s, now := newGroupStopper(cmd.Process.Pid, time.Minute), time.Now()
	assert.True(t, s.terminate(now))
	_, err = fmt.Fscan(output, &word)
	assert.NoError(t, err)
	assert.Equal(t, "term", word)
	assert.False(t, s.terminate(now.Add(time.Hour)))
	assert.Equal(t, []string{fmt.Sprint("process group ", cmd.Process.Pid)}, s.kill())
	assert.EqualError(t, cmd.Wait(), "signal: killed")
}
