// Package host deals with the machine under a measurement: it claims the
// machine, and gathers evidence of what the machine did meanwhile.
package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

// LockEnv names another lock file. tare's own tests set it, since they do not need a
// quiet machine and must not wait for each other.
const LockEnv = "_TARE_LOCK"

// Lock waits until no other measurement runs on this machine, and calls waiting
// first if one does. Holders of a shared lock exclude all but each other.
func Lock(ctx context.Context, shared bool, waiting func()) (unlock func(), err error) {
	dir := "/tmp" // not os.TempDir, which may differ between two processes
	if _, err := os.Stat(dir); err != nil || runtime.GOOS == "windows" {
		dir = os.TempDir()
	}
	return lockFile(ctx, cmp.Or(os.Getenv(LockEnv), filepath.Join(dir, "tare-measuring.lock")), shared, waiting)
}

func lockFile(ctx context.Context, path string, shared bool, waiting func()) (unlock func(), err error) {
	// Another user's file in a sticky folder can be opened, but not with O_CREATE.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644); err == nil {
		_ = f.Chmod(0o644) // past the umask, where the system has one
		_ = f.Close()
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	try, wait := lock.TryLock, lock.TryLockContext
	if shared {
		try, wait = lock.TryRLock, lock.TryRLockContext
	}
	locked, err := try()
	if err == nil && !locked {
		waiting()
		_, err = wait(ctx, 20*time.Millisecond)
	}
	if ctx.Err() != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("waiting for another measurement on this machine to release %s: %w", path, context.Cause(ctx))
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return func() { _ = lock.Close() }, nil
}
