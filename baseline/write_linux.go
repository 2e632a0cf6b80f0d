package baseline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// stageUnnamed is stage with a file that gets its name only once it is whole, so
// that a kill during the write leaves nothing behind.
func stageUnnamed(path string, data []byte) error {
	f, err := os.OpenFile(filepath.Dir(path), os.O_WRONLY|unix.O_TMPFILE, 0o666)
	if err != nil {
		return errors.ErrUnsupported
	}
	defer f.Close()
	if err := writeThrough(f, data); err != nil {
		return err
	}
	if unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", f.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW) != nil {
		return errors.ErrUnsupported
	}
	return nil
}
