package run_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// onTerminal returns all that tare run writes to a terminal.
func onTerminal(t *testing.T, args string, env ...string) string {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer screen.Close()
	fd := int(screen.Fd())
	require.NoError(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	require.NoError(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 120}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)

	u := newUser(t)
	u.Env = append(append(u.Env, "TERM=xterm", "NO_COLOR="), env...)
	cmd := u.Command(testsupport.TareBinary(t), append([]string{"run"}, strings.Fields(args)...)...)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	require.NoError(t, cmd.Start())
	require.NoError(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // it ends with an error when the command has closed its side
	require.NoError(t, cmd.Wait(), string(shown))
	return string(shown)
}

func TestATerminalGetsColourAndLiveProgress(t *testing.T) {
	t.Parallel()
	shown := onTerminal(t, "serving --serving.num_requests 10000 --serving.duration_s 4 --serving.concurrency 1 --serving.slo.ttft_ms 60000")
	assert.Regexp(t, `round 1, \d+ of 10000 requests, about \ds left`, shown)
	assert.Regexp(t, `[\d.]+ requests/s, 0 failed, TTFT p50 [\d.]+ p99 [\d.]+ ms`, shown)
	assert.Contains(t, shown, "\x1b[32;1mPASS")

	assert.NotRegexp(t, `\x1b\[[\d;]*m`, onTerminal(t, "serving", "NO_COLOR=1"))
	assert.NotContains(t, onTerminal(t, "serving", "TERM=dumb"), "\x1b")
}
