package workload

import (
	"math"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/settings"
)

// CheckResources refuses a run under load that one of so many shards has too few files or too
// little memory for, if it takes so many rounds.
func CheckResources(cfg settings.Gates, shards, rounds int) error {
	s := cfg.Serving
	pathway, err := clients.Find(s.Pathway)
	if err != nil {
		return err
	}
	perShard := func(n int) int { return (n + shards - 1) / shards }
	requests := perShard(s.NumRequests)
	inFlight := min(perShard(Slots(s)), requests)
	if err := host.CheckFiles(inFlight, "serving.concurrency"); err != nil {
		return err
	}
	if inFlight == 0 { // no bound: a second's requests stand for it
		inFlight = int(min(math.Ceil(s.Rate/float64(shards)), float64(requests)))
	}

	const scheduleBytes = 24 // of each request of all shards, in Split
	f := host.Footprint{Requests: rounds * requests, InFlight: inFlight, Chunks: s.OutputTokens, OtherBytes: scheduleBytes * float64(s.NumRequests)}
	switch {
	case pathway.Kind == clients.Transcript && s.AudioFile == "":
		f.AudioBytes = 2 * cfg.STT.InputLength.Seconds() * float64(cfg.STT.SampleRate)
		f.Segments = int(f.AudioBytes) / cfg.STT.InputChunkBytes
		return f.Check("serving.num_requests, stt.input_seconds or stt.sample_rate")
	case pathway.Kind != clients.Transcript && s.PromptsFile == "":
		f.PromptWords = s.InputTokens
	}
	return f.Check("serving.num_requests, serving.concurrency, serving.input_tokens or serving.output_tokens, or use more shards")
}
