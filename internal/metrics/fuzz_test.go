package metrics_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/settings"
)

// FuzzRequests pools whatever is taken for a requests.jsonl, as tare merge does.
func FuzzRequests(f *testing.F) {
	released, err := filepath.Glob("../../testdata/released/*/results/*/*/requests.jsonl")
	require.NoError(f, err)
	require.NotEmpty(f, released)
	for i, path := range released {
		data, err := os.ReadFile(path)
		require.NoError(f, err)
		first, _, _ := bytes.Cut(data, []byte("\n"))
		f.Add(first, uint8(i))
		f.Add(bytes.Repeat(first, 2), uint8(i+1))
	}
	f.Add([]byte("{}\nnull\n"), uint8(0))
	pathways := []string{"chat", "tts", "stt"}
	defaults := settings.Gates(gates.Defaults())

	f.Fuzz(func(t *testing.T, data []byte, pathway uint8) {
		cfg := defaults
		cfg.Serving.Pathway = pathways[int(pathway)%len(pathways)]
		cfg.Serving.SLO.ITL = time.Second
		pool := metrics.NewLoad(cfg)
		err := metrics.Read(bytes.NewReader(data), func(l *metrics.Line) error {
			pool.Add(&l.Record)
			metrics.NewLine(&l.Record)
			return nil
		})
		if err != nil {
			return
		}
		pool.EndRound(0)
		_, err = json.Marshal(pool.Summary())
		require.NoError(t, err, "a report must be able to hold every figure")
	})
}
