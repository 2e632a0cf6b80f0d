package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/settings"
)

func TestGeneratedFileIsFresh(t *testing.T) {
	want, err := generate(settings.Path("."))
	require.NoError(t, err)
	got, err := os.ReadFile("../generated.go")
	require.NoError(t, err)
	require.Equal(t, string(want), strings.ReplaceAll(string(got), "\r\n", "\n"), "run: go generate ./...")
}
