package metrics

import (
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
)

// A formula gives the sample of a successful request, if it has one, in the metric's unit.
type formula func(rec *clients.Record) (value float64, ok bool)

// loadFormulas holds the metrics of a run under load that have one sample a request.
var loadFormulas = map[string]formula{
	report.MetricTTFT:           always(TTFT),
	report.MetricTTFC:           always(ttfc),
	report.MetricE2E:            always(e2e),
	report.MetricRealTimeFactor: realTimeFactor,
}

// always is the formula of a latency that every successful request has.
func always(latency func(*clients.Record) time.Duration) formula {
	return func(rec *clients.Record) (float64, bool) { return sample.Millis(latency(rec)), true }
}

// TTFT returns the time to first token of a request that has output.
func TTFT(rec *clients.Record) time.Duration { return rec.Outputs[0].Sub(rec.Origin()) }

func ttfc(rec *clients.Record) time.Duration {
	first, _, _ := chunkSpan(rec)
	return first.Sub(rec.Origin())
}

func e2e(rec *clients.Record) time.Duration {
	_, last, _ := chunkSpan(rec)
	return last.Sub(rec.Origin())
}

// meanGap is 0 for an answer of one chunk.
func meanGap(rec *clients.Record) time.Duration {
	gaps := len(rec.Outputs) - 1
	return rec.Outputs[gaps].Sub(rec.Outputs[0]) / time.Duration(max(gaps, 1))
}

// chunkSpan returns the arrival of the first and last chunk, with output or without.
func chunkSpan(rec *clients.Record) (first, last clients.Stamp, found bool) {
	for _, stamps := range [][]clients.Stamp{rec.Outputs, rec.Others} {
		if len(stamps) == 0 {
			continue
		}
		if !found {
			first, last = stamps[0], stamps[0]
			found = true
		}
		first = min(first, stamps[0])
		last = max(last, stamps[len(stamps)-1])
	}
	return first, last, found
}

func realTimeFactor(rec *clients.Record) (float64, bool) {
	sound, _ := playback(rec)
	length := rec.InputAudio + sound
	return e2e(rec).Seconds() / length.Seconds(), length > 0
}

// playback plays an answer's audio from its first chunk. An underrun is a chunk that
// comes after the sound before it has ended.
func playback(rec *clients.Record) (length time.Duration, underruns int) {
	if rec.SampleRate <= 0 || len(rec.OutputBytes) != len(rec.Outputs) {
		return 0, 0
	}
	silentFrom := rec.Outputs[0]
	for i, arrived := range rec.Outputs {
		if arrived > silentFrom {
			underruns++
			silentFrom = arrived
		}
		sound := time.Duration(rec.OutputBytes[i]) * time.Second / time.Duration(2*rec.SampleRate)
		silentFrom = silentFrom.Add(sound)
		length += sound
	}
	return length, underruns
}
