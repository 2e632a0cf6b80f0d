package runner

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func appendText(path, text string) error {
	return appendTo(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func TestAppendStartsALineOfItsOwn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bench.txt")
	for _, text := range []string{"whole\n", "cut", "next\n"} {
		require.NoError(t, appendText(path, text))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "whole\ncut\nnext\n", string(got))
}

func TestAppendToADevice(t *testing.T) {
	require.NoError(t, appendText(os.DevNull, "line\n"))
}

// A limit on the size of files cuts a write short as a full disk does. It holds for a whole
// process, so the appends are made in a child.
func TestAFullDiskLeavesWholeSamples(t *testing.T) {
	const (
		variable = "APPEND_TEST_FILE"
		room     = 1 << 20
		writers  = 16
		fits     = "a sample\nof two lines\n"
	)
	path := os.Getenv(variable)
	if path == "" {
		path = filepath.Join(t.TempDir(), "bench.txt")
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+path)
		out, err := child.CombinedOutput()
		require.NoError(t, err, string(out))
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, string(got) == strings.Repeat(fits, writers), "the file has %d bytes", len(got))
		return
	}

	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: room}))
	tooLong := strings.Repeat("x", room) + "\n"
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() { assert.ErrorIs(t, appendText(path, tooLong), syscall.EFBIG) })
		wg.Go(func() { assert.NoError(t, appendText(path, fits)) })
	}
	wg.Wait()
}
