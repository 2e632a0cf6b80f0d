package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

// A formula gives the sample of a successful request, if it has one, in the metric's unit.
type formula func(rec *clients.Record) (value float64, ok bool)

// loadFormulas holds the metrics of a run under load that have one sample a request.
var loadFormulas = map[string]formula{
	report.MetricE2E:            always(e2e),
	report.MetricUpload:         upload,
	report.MetricResponse:       response,
	report.MetricRealTimeFactor: realTimeFactor,
}

// streamFormulas holds those of answers that come in parts.
var streamFormulas = map[string]formula{
	report.MetricTTFT: always(TTFT),
	report.MetricTTFC: always(ttfc),
}

// textFormulas holds those that only text has.
var textFormulas = map[string]formula{
	report.MetricTPOT:              tpot,
	report.MetricTokensPerSPerUser: tokensPerSPerUser,
}

// always is the formula of a latency that every successful request has.
func always(latency func(*clients.Record) time.Duration) formula {
	return func(rec *clients.Record) (float64, bool) { return stats.Millis(latency(rec)), true }
}

// TTFT returns the time to first token of a request that has output.
func TTFT(rec *clients.Record) time.Duration { return rec.Outputs[0].Sub(rec.Origin()) }

func ttfc(rec *clients.Record) time.Duration {
	first, _, _ := chunkSpan(rec)
	return first.Sub(rec.Origin())
}

func e2e(rec *clients.Record) time.Duration { return answerEnd(rec).Sub(rec.Origin()) }

// answerEnd returns the arrival of a text answer's finish reason, or of its last output if
// that is later. A server may make tokens that it does not stream. An answer with no
// finish reason ends at its last chunk.
func answerEnd(rec *clients.Record) clients.Stamp {
	if rec.FinishedAt != 0 && len(rec.Outputs) > 0 {
		return max(rec.FinishedAt, rec.Outputs[len(rec.Outputs)-1])
	}
	_, last, _ := chunkSpan(rec)
	return last
}

// tpot is of one choice, since the choices of an answer are made side by side. Unseen tokens were made before the first output that is no summary of them.
func tpot(rec *clients.Record) (float64, bool) {
	tokens := float64(rec.OutputTokens()-rec.UnseenTokens) / float64(len(byChoice(rec)))
	return stats.Millis(answerEnd(rec).Sub(rec.Outputs[min(max(rec.SummaryChunks, 0), len(rec.Outputs)-1)])) / (tokens - 1), tokens >= 2 && !isWhole(rec) && !rec.Whole
}

func isWhole(rec *clients.Record) bool {
	return rec.WholeChunks > 0 && rec.WholeChunks == len(rec.Outputs)
}

// TPOT returns the time per output token of a request that has output, or 0 if it has under two tokens.
func TPOT(rec *clients.Record) time.Duration {
	if ms, ok := tpot(rec); ok {
		return stats.FromMillis(ms)
	}
	return 0
}

func tokensPerChoice(rec *clients.Record) float64 {
	return float64(rec.OutputTokens()) / float64(len(byChoice(rec)))
}

func tokensPerSPerUser(rec *clients.Record) (float64, bool) {
	ms, ok := tpot(rec)
	return 1000 / ms, ok && ms > 0
}

// upload is of a large request, and ends when the system has taken its last byte.
func upload(rec *clients.Record) (float64, bool) {
	return stats.Millis(rec.Written.Sub(rec.Sent)), rec.Written != 0
}

// response leaves out the time that tare itself takes to send paced input.
func response(rec *clients.Record) (float64, bool) {
	if len(rec.Inputs) == 0 {
		return 0, false
	}
	inputEnd := rec.Inputs[len(rec.Inputs)-1].Sent
	i := slices.IndexFunc(rec.Outputs, func(at clients.Stamp) bool { return at > inputEnd })
	if i < 0 {
		return 0, false
	}
	return stats.Millis(rec.Outputs[i].Sub(inputEnd)), true
}

// byChoice returns the outputs of each choice that has any.
func byChoice(rec *clients.Record) [][]clients.Stamp {
	if len(rec.Choices) == 0 || len(rec.Choices) != len(rec.Outputs) {
		return [][]clients.Stamp{rec.Outputs}
	}
	outputs := map[int32][]clients.Stamp{}
	for i, choice := range rec.Choices {
		outputs[choice] = append(outputs[choice], rec.Outputs[i])
	}
	return slices.Collect(maps.Values(outputs))
}

// meanGap is 0 for an answer of one chunk.
func meanGap(rec *clients.Record) time.Duration {
	var total time.Duration
	gaps := 0
	for _, outputs := range byChoice(rec) {
		total += outputs[len(outputs)-1].Sub(outputs[0])
		gaps += len(outputs) - 1
	}
	return total / time.Duration(max(gaps, 1))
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
