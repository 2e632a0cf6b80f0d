package baseline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// lockWait is far longer than any write; it ends the wait for a stopped process.
const lockWait = time.Minute

// lock keeps other writers out of a folder. The system drops the lock when its
// holder dies. It is on the folder itself, so git has no lock file to see;
// Windows cannot lock a folder, so there a file among the temporary ones stands in.
func lock(dir string) (unlock func(), err error) {
	l := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" {
		if dir, err = filepath.Abs(dir); err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return nil, err
		}
		l = flock.New(filepath.Join(os.TempDir(), "tare-baseline-"+digest(strings.ToLower(dir))+".lock"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	if _, err := l.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another process has held the lock on its folder for %v", lockWait)
	} else if err != nil {
		return nil, fmt.Errorf("lock its folder: %w", err)
	}
	return func() { _ = l.Close() }, nil
}
