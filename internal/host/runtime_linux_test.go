package host

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func listen(t *testing.T) (l net.Listener, port int) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l, l.Addr().(*net.TCPAddr).Port
}

func TestServedHere(t *testing.T) {
	l, port := listen(t)
	for host, want := range map[string]bool{"127.0.0.1": true, "localhost": true, "127.0.0.2": false, "[::1]": false, "elsewhere.invalid": false} {
		assert.Equal(t, want, ServedHere(fmt.Sprintf("http://%s:%d/v1", host, port)), host)
	}
	require.NoError(t, l.Close())
	assert.False(t, ServedHere("http://"+l.Addr().String()))
	assert.False(t, ServedHere(""))
}

func TestAServerInThisProcessKeepsItsRuntime(t *testing.T) {
	l, _ := listen(t)
	procs := runtime.GOMAXPROCS(0)
	defer debug.SetGCPercent(debug.SetGCPercent(77))
	defer Settle(nil, 1, "", "http://"+l.Addr().String())()
	defer Settle(nil, 1)()
	assert.Equal(t, procs, runtime.GOMAXPROCS(0))
	assert.Equal(t, 77, debug.SetGCPercent(77))
}

func TestSettleKeepsTheUsersProcs(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	own := runtime.NumCPU() + 1
	runtime.GOMAXPROCS(own)
	Settle(nil, 1)()
	assert.Equal(t, own, runtime.GOMAXPROCS(0))

	undo := Settle(nil, 1)
	runtime.GOMAXPROCS(own + 1)
	undo()
	assert.Equal(t, own+1, runtime.GOMAXPROCS(0), "set during the measurement")
}

// The runtime follows the CPUs that it may use as it follows a quota.
func TestProcsFollowTheMachineAfterSettle(t *testing.T) {
	harness, _ := SplitCPUs()
	if len(harness) == 0 || os.Getenv("GOMAXPROCS") != "" {
		t.Skip("GOMAXPROCS cannot change here")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	runtime.SetDefaultGOMAXPROCS()
	Settle(harness, 1)()
	defer pin(harness[:1])()
	assert.Eventually(t, func() bool { return runtime.GOMAXPROCS(0) == 1 }, time.Minute, 10*time.Millisecond)
}
