package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/tarebench/tare/internal/settings"
)

func writing(text string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, result)
	}
}

func assertHolds(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(got))
}

func TestAFailedWriteLeavesTheOldFileAlone(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f")
	require.NoError(t, Write(path, writing("old", nil)))
	require.ErrorIs(t, Write(path, writing("half", io.ErrShortWrite)), io.ErrShortWrite)
	assertHolds(t, path, "old")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestStagingWithoutUnnamedFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, stageNamed(path, writing("whole", nil)))
	require.ErrorIs(t, stageNamed(path, writing("other", nil)), os.ErrExist)
	assertHolds(t, path, "whole")
}
