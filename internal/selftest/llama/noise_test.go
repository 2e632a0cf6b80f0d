package llama_test

import (
	"crypto/rand"
	"encoding/csv"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
)

var (
	noiseFolder = flag.String("noise-folder", "", "where TestRecordNoise writes its recordings")
	noiseTime   = flag.Duration("noise-time", 8*time.Minute, "how long it records each kind")
)

// TestRecordNoise records two equal servers, in the formats of testdata/noise.
func TestRecordNoise(t *testing.T) {
	if *noiseFolder == "" {
		t.Skip("pass -noise-folder to record")
	}
	t.Run("ttft", func(t *testing.T) {
		r := newRecorder(t, "ttft", "1", "run,length,sample,server,cold_ms,warm_ms,probe_ms,pressure_ms")
		gauge := host.NewGauge(t.Context())
		r.repeat(func(run int) {
			for sample := range 12 {
				for _, length := range []int{256, 1024} {
					for _, server := range inRandomOrder() {
						prompt := promptOf(length)
						gauge.Read()
						cold := stats.Millis(metrics.TTFT(r.send(server, prompt, 1)))
						reading := gauge.Read()
						warm := stats.Millis(metrics.TTFT(r.send(server, prompt, 1)))
						r.write("%d,%d,%d,%s,%.2f,%.2f,%.3f,%.2f", run, length, sample+1, server, cold, warm, stats.Millis(reading.Probe), reading.Pressure*cold)
					}
				}
			}
		})
	})
	t.Run("load", func(t *testing.T) {
		figures := []string{"output_tokens_per_s", "ttft_ms p50", "ttft_ms p90", "ttft_ms p99", "itl_ms p50", "itl_ms p90", "tpot_ms p50", "tpot_ms p90", "e2e_ms p50", "e2e_ms p90", "e2e_ms p99"}
		r := newRecorder(t, "load", "8", "turn,server,probe_ms,pressure,"+strings.Join(figures, ","))
		r.repeat(func(turn int) {
			for _, server := range inRandomOrder() {
				before := host.Look(t.Context())
				round := r.load(server)
				state := metrics.HostState(append(before, host.Look(t.Context())...))
				row := fmt.Sprintf("%d,%s,%.3f,%.3f", turn, server, state.ProbeMS, state.Pressure)
				for _, name := range figures {
					row += fmt.Sprintf(",%.3f", round.Figures[name])
				}
				r.write("%s", strings.NewReplacer("[", "", "]", "").Replace(row))
			}
		})
	})
}

type recorder struct {
	t       *testing.T
	servers map[string]clients.Client
	out     *csv.Writer
}

func newRecorder(t *testing.T, name, slots, header string) recorder {
	file, err := os.Create(filepath.Join(*noiseFolder, name+".csv"))
	require.NoError(t, err)
	r := recorder{t, map[string]clients.Client{}, csv.NewWriter(file)}
	t.Cleanup(func() {
		r.out.Flush()
		require.NoError(t, r.out.Error())
		require.NoError(t, file.Close())
	})
	for _, server := range inRandomOrder() {
		r.servers[server], err = clients.New("chat", clients.Config{URL: serve(t, "1024", "-np", slots), Model: "tiny", Pinned: true})
		require.NoError(t, err)
		r.send(server, promptOf(256), 8)
	}
	r.write("%s", header)
	return r
}

func (r recorder) write(format string, args ...any) {
	require.NoError(r.t, r.out.Write(strings.Split(fmt.Sprintf(format, args...), ",")))
}

func (r recorder) repeat(round func(n int)) {
	for n, end := 1, time.Now().Add(*noiseTime); time.Now().Before(end); n++ {
		round(n)
	}
}

func (r recorder) send(server, prompt string, tokens int) *clients.Record {
	rec := &clients.Record{}
	rec.Finish(r.servers[server].Prepare(clients.Request{Prompt: prompt, MaxTokens: tokens})(r.t.Context(), rec))
	if !rec.OK() {
		r.t.Error(rec.Error)
	}
	return rec
}

// load sends 32 requests, 8 at a time.
func (r recorder) load(server string) metrics.LoadRound {
	const users, each = 8, 4
	records := make([]*clients.Record, users*each)
	var all sync.WaitGroup
	for own := range slices.Chunk(records, each) {
		all.Go(func() {
			for i := range own {
				own[i] = r.send(server, promptOf(128), 32)
			}
		})
	}
	all.Wait()
	pool := metrics.NewLoad(settings.Defaults[settings.Gates]())
	for _, rec := range records {
		pool.Add(rec)
	}
	return pool.EndRound(len(records))
}

func inRandomOrder() []string {
	if rand.Text()[0] < 'K' { // half of its alphabet
		return []string{"a", "same"}
	}
	return []string{"same", "a"}
}

// promptOf returns a new prompt of about so many tokens, of which the tiny model makes one for each letter.
func promptOf(tokens int) string {
	tag := rand.Text()
	return tag + strings.Repeat("x", tokens-len(tag))
}
