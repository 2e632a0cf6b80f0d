package runner

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// appendTo adds all of its text to a file or none of it, on a line of its own.
func appendTo(path string, write func(io.Writer) error) error {
	var text bytes.Buffer
	if err := write(&text); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	err = appendWhole(f, text.Bytes())
	return errors.Join(err, f.Close())
}

func appendWhole(f *os.File, text []byte) error {
	info, err := f.Stat()
	if err != nil || len(text) == 0 {
		return err
	}
	if !info.Mode().IsRegular() { // a pipe or a terminal can take nothing back
		_, err := f.Write(text)
		return err
	}

	defer lockForAppend(f.Name())()
	start, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if endsMidLine(f.Name(), start) {
		text = append([]byte("\n"), text...)
	}
	n, err := f.Write(text) // in one write, for the sake of a writer that has no lock
	if err == nil {
		err = f.Sync() // a network file system reports a full disk only now
	}
	if err == nil {
		return nil
	}
	end, seekErr := f.Seek(0, io.SeekEnd)
	if seekErr != nil || end > start+int64(n) { // what follows is such a writer's
		return errors.Join(err, seekErr)
	}
	return errors.Join(err, os.Truncate(f.Name(), start))
}

// endsMidLine reports whether the last of a file's size bytes is known not to end a line.
func endsMidLine(path string, size int64) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var last [1]byte
	_, err = f.ReadAt(last[:], size-1)
	return err == nil && last[0] != '\n'
}

// lockForAppend keeps other runs from appending to a file. Where the file system has no
// locks, or their holder is stopped, the sample is worth more than the lock, and goes without.
func lockForAppend(path string) (unlock func()) {
	const wait = 30 * time.Second
	lock := flock.New(path, flock.SetFlag(os.O_WRONLY))
	if runtime.GOOS == "windows" { // there, a lock on the file would stop this run's own write
		name := sha256.Sum256([]byte(strings.ToLower(filepath.Base(path))))
		lock = flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("tare-append-%.8x.lock", name)))
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	_, _ = lock.TryLockContext(ctx, 5*time.Millisecond)
	return func() { _ = lock.Close() }
}
