package main

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/mockserver"
)

// The runs are real, so that compare is held to the words in which a gate says why it ended.
func TestCompareCountsRunsThatTheServerFailed(t *testing.T) {
	t.Chdir(t.TempDir())
	var refusal atomic.Int64
	engine := mockserver.New(mockserver.Config{Engine: &mockserver.Engine{Slots: 4}})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := refusal.Load(); status != 0 && r.Method == http.MethodPost {
			http.Error(w, "no", int(status))
			return
		}
		engine.ServeHTTP(w, r)
	}))
	defer server.Close()
	cfg := gates.Defaults()
	cfg.URL = server.URL
	cfg.BaselineDir = t.TempDir()
	cfg.TTFT.PromptLengths = []int{32}
	cfg.TTFT.Repeats = 1
	cfg.Serving.NumRequests = 2
	cfg.Serving.OutputTokens = 2

	for _, kind := range []report.Check{report.TTFT, report.Serving} {
		measure := func(status int64) *report.Report {
			refusal.Store(status)
			return gates.Run(t.Context(), gates.Check{Kind: kind}, cfg).Report
		}
		// Copies of one run have no noise between them.
		good := measure(0)
		before := folderOf(t, good, good, good, good, good, good)
		for refused, want := range map[int64]int{http.StatusInternalServerError: 1, http.StatusUnauthorized: 0} {
			bad := measure(refused)
			status, stdout, _ := call(t, "compare", before, folderOf(t, good, bad, good, good, bad, good))
			assert.Equal(t, want, status, stdout)
		}

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		stopped := gates.Run(ctx, gates.Check{Kind: kind}, cfg).Report
		status, stdout, _ := call(t, "compare", before, folderOf(t, good, good, good, good, stopped))
		assert.Zero(t, status, stdout)
	}
}

func folderOf(t *testing.T, runs ...*report.Report) string {
	t.Helper()
	dir := t.TempDir()
	for i, r := range runs {
		var data bytes.Buffer
		require.NoError(t, r.WriteJSON(&data))
		folder := filepath.Join(dir, strconv.Itoa(i))
		require.NoError(t, os.Mkdir(folder, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, "report.json"), data.Bytes(), 0o600))
	}
	return dir
}
