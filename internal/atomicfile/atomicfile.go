// Package atomicfile writes a file so that a reader sees all of the old content or all
// of the new, whatever happens meanwhile.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// stagingPrefix opens the name of a file that is not in its place yet.
const stagingPrefix = ".tare-write."

// Write replaces the file at path with what write writes.
func Write(path string, write func(io.Writer) error) error {
	staging := filepath.Join(filepath.Dir(path), stagingPrefix+rand.Text())
	err := stage(staging, write)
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

// RemoveLeftovers removes what killed writers left in dir. The caller must know that
// no other writer is at work there.
func RemoveLeftovers(dir string) {
	entries, _ := os.ReadDir(dir) // a write will find the same fault
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), stagingPrefix) {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}

func stageNamed(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(writeAndSync(f, write), f.Close())
}

func writeAndSync(f *os.File, write func(io.Writer) error) error {
	if err := write(f); err != nil {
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
