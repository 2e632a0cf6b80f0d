package baseline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// lockWait is far longer than any write; it ends the wait for a stopped process.
	lockWait = time.Minute

	// stagingName serves a whole folder, which the lock makes safe. So whatever a
	// killed writer leaves, the next one clears away.
	stagingName = ".tare-write.tmp"
)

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

// replace leaves path with all of its old content or all of the new, whatever
// happens meanwhile. The caller holds the folder's lock.
func replace(path string, data []byte) error {
	staging := filepath.Join(filepath.Dir(path), stagingName)
	if err := os.Remove(staging); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err := stageUnnamed(staging, data)
	if errors.Is(err, errors.ErrUnsupported) {
		err = stage(staging, data)
	}
	if err == nil {
		err = rename(staging, path)
	}
	if err != nil {
		_ = os.Remove(staging) // there may be none
		return err
	}
	// Not every system can sync a folder, and the file is in place either way.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

func stage(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(writeThrough(f, data), f.Close())
}

func writeThrough(f *os.File, data []byte) error {
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.Sync()
}

// rename outwaits a reader on Windows, where an open file cannot be replaced.
func rename(from, to string) error {
	err := os.Rename(from, to)
	for try := 0; err != nil && runtime.GOOS == "windows" && try < 100; try++ {
		time.Sleep(20 * time.Millisecond)
		err = os.Rename(from, to)
	}
	return err
}
