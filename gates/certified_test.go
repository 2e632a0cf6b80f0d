package gates

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/internal/settings"
)

func TestCertifiedLoad(t *testing.T) {
	cfg := settings.Defaults[settings.Gates]()
	cfg.Clock = "portable"
	cfg.BaselineDir, cfg.Machine = t.TempDir(), "here"
	store := func(check, clock, concurrency string, found float64) {
		key := baseline.Key{Machine: "here", Check: check, Workload: map[string]string{"clock": clock, "concurrency": concurrency, "num_sessions": "500", "chunks": "100", "tpoc": "20ms"}}
		require.NoError(t, baseline.Store{Dir: cfg.BaselineDir}.Add(key, nil, baseline.Run{Series: map[string][][]float64{"concurrency": {{found}}}}))
	}
	certifies := func(most int) {
		t.Helper()
		for reached, warns := range map[int]bool{most: false, most + 1: true} {
			r := certification(cfg, reached)
			assert.Equal(t, warns, strings.Contains(strings.Join(r.Warnings, ""), "not certified"), reached)
		}
	}
	certifies(50)
	store("preflight-chat", "tuned", "300", 1)
	store("preflight-tts", "portable", "300", 1)
	certifies(50)
	store("preflight-chat", "portable", "200", 1)
	certifies(200)
	store("capacity-chat", "portable", "", 120)
	certifies(120)

	r := certification(cfg, 100)
	assert.Contains(t, strings.Join(r.Notes, ""), "certified for 120 streams of 100 chunks, 20ms apart")
}
