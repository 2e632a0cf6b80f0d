package atomicfile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// stage gives the file its name only once it is whole, where the file system allows
// that, so that a kill during the write leaves nothing behind.
func stage(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(filepath.Dir(path), os.O_WRONLY|unix.O_TMPFILE, 0o666)
	if err != nil {
		return stageNamed(path, write)
	}
	defer f.Close()
	if err := writeAndSync(f, write); err != nil {
		return err
	}
	if unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", f.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW) != nil {
		return stageNamed(path, write)
	}
	return nil
}
