package workload

import (
	"cmp"
	"math"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/settings"
)

// CheckResources refuses a run under load that one of so many shards has too few files or too
// little memory for, if it takes so many rounds.
func CheckResources(cfg settings.Gates, shards, rounds int) error {
	s := cfg.Serving
	pathway, err := metrics.PathwayOf(s)
	if err != nil {
		return err
	}
	perShard := func(n int) int { return (n + shards - 1) / shards }
	all := knownRequests(s)
	requests := perShard(all)
	inFlight := min(perShard(Slots(s)), cmp.Or(requests, math.MaxInt))
	if err := host.CheckFiles(inFlight, "serving.concurrency"); err != nil {
		return abort.With(report.AbortHost, err)
	}
	if inFlight == 0 { // no bound: a second's requests stand for it
		inFlight = int(min(math.Ceil(s.Rate/float64(shards)), float64(requests)))
	}

	const scheduleBytes = 16 // of each arrival of all shards
	f := host.Footprint{
		Requests: rounds * requests, InFlight: inFlight, Streamed: true,
		Chunks: outputLengths(s).Mean(), OtherBytes: scheduleBytes * (float64(all) + s.Rate*s.Rampup.Seconds()),
	}
	const bytesOfAPixel = 1 // in the file, its base64, the body and the encoded request
	size := settings.ImageSize(s.ImageSize)
	f.OtherBytes += float64(inFlight) * float64(s.Images*size.X*size.Y*bytesOfAPixel)
	if !pathway.Streams {
		f.Chunks = 1
	}
	switch {
	case pathway.TakesAudio && s.AudioFile == "":
		f.AudioBytes = 2 * cfg.STT.InputLength.Seconds() * float64(cfg.STT.SampleRate)
		f.Segments = int(f.AudioBytes) / cfg.STT.InputChunkBytes
		return abort.With(report.AbortHost, f.Check("serving.num_requests, stt.input_seconds or stt.sample_rate"))
	case !pathway.TakesAudio && s.PromptsFile == "":
		f.PromptWords = s.PrefixTokens + MeanTurns(s)*inputLengths(s).Mean()*max(s.BatchSize, 1)
	}
	return abort.With(report.AbortHost, f.Check("serving.num_requests, serving.duration_s, serving.concurrency, serving.input_tokens or serving.output_tokens, or use more shards"))
}

// knownRequests returns the most requests of a round that the settings tell, or 0.
func knownRequests(s config.Serving) int {
	const absurd = 1e12
	byTime := int(min(math.Ceil(s.Rate*s.Duration.Seconds())*float64(MeanTurns(s)), absurd))
	if bound := Bound(s); bound > 0 && (byTime == 0 || bound < byTime) {
		return bound
	}
	return byTime
}
