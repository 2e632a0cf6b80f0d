package metrics_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/metrics"
)

// soak pools a round of so many answers of 128 chunks. It returns the bytes of live heap for each chunk:
// during the round, and at most while it is summed up.
func soak(requests int) (kept, peak float64, s metrics.Summary) {
	const chunks = 128
	heap := func() (live, allocated float64) {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc) / float64(requests*chunks), float64(m.TotalAlloc) / float64(requests*chunks)
	}
	before, _ := heap()
	pool, rec := metrics.NewLoad(defaults()), clients.Record{Outputs: make([]clients.Stamp, chunks)}
	for i := range requests {
		at := clients.Stamp(1 + i*1e6)
		rec.Ready, rec.Dispatched, rec.PickedUp, rec.Sent = at, at, at, at
		for k := range rec.Outputs {
			at += clients.Stamp(k * 1e3)
			rec.Outputs[k], rec.Ended = at, at
		}
		pool.Add(&rec)
	}
	pool.EndRound(requests)
	live, allocated := heap()
	s = pool.Summary()
	_, after := heap()
	return live - before, live - before + after - allocated, s
}

func TestASoakKeepsFewBytesAChunkAndExactPercentiles(t *testing.T) {
	kept, peak, s := soak(10_000)
	assert.Less(t, kept, 12.0)
	assert.Less(t, peak, 24.0)
	assert.Equal(t, []float64{0.064, 0.126}, []float64{*s.Metrics["itl_ms"].P50, *s.Metrics["itl_ms"].P99})
}

func BenchmarkSoak(b *testing.B) {
	for _, requests := range []int{40_000, 400_000} {
		b.Run(fmt.Sprint("requests=", requests), func(b *testing.B) {
			for b.Loop() {
				kept, peak, _ := soak(requests)
				b.ReportMetric(kept, "kept-B/chunk")
				b.ReportMetric(peak, "peak-B/chunk")
			}
		})
	}
}

func TestATimedRoundShowsItsDrift(t *testing.T) {
	cfg := defaults()
	cfg.Serving.Duration = time.Minute
	for growth, warns := range map[int]bool{0: false, 5: true} {
		var records []clients.Record
		for i := range 41 {
			sent := clients.Stamp(1 + i*1e9)
			records = append(records, clients.Record{Sent: sent, Outputs: []clients.Stamp{sent + clients.Stamp((100+growth*i)*1e6)}})
		}
		s := figures(cfg, records...)
		assert.Contains(t, s.Notes[0], fmt.Sprintf("ttft_ms p50 from %d.000 to %d.000", 100+5*growth, 100+35*growth))
		assert.Equal(t, warns, strings.Contains(strings.Join(s.Warnings, ""), "got slower as the run went on"))
	}
}
