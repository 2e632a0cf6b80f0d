package workload

import (
	"fmt"
	"strconv"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/settings"
)

// Serving is the Workload of the gate under load: independent requests of one size, or
// from a file.
type Serving struct {
	Client clients.Config             // the settings of the client that belong to the work
	Share  Share                      // this shard's part
	Sizes  map[string]baseline.Prompt // of the built-in prompt, once WarmUp has sized it

	FileRemarks remark.List // what is sent of the user's prompts, and what is not

	cfg     settings.Gates
	pathway clients.Pathway
	texts   []string // request i takes text i, round and round
	source  string   // of the texts or audio, for the key
	builtIn bool
	remedy  remedy
}

// inputSeries is the name of the built-in prompt in a golden file.
const inputSeries = "input"

// NewServing returns the work of shard index of count. It reads the user's files.
func NewServing(cfg settings.Gates, index, count int) (*Serving, error) {
	pathway, err := clients.Find(cfg.Serving.Pathway)
	if err != nil {
		return nil, err
	}
	share, err := Split(cfg.Serving, index, count)
	if err != nil {
		return nil, err
	}
	w := &Serving{cfg: cfg, pathway: pathway, Share: share, Client: clients.Config{
		Pinned: true, Voice: cfg.TTS.Voice, SegmentWords: cfg.TTS.InputChunkTokens, SegmentGap: cfg.TTS.SegmentGap(),
		SampleRate: cfg.STT.SampleRate, SegmentBytes: cfg.STT.InputChunkBytes,
	}}
	switch {
	case pathway.Kind == clients.Transcript:
		err = w.loadAudio()
	case cfg.Serving.PromptsFile != "":
		err = w.loadPrompts()
	default:
		w.builtIn = true
		w.texts = []string{Filler(cfg.Serving.InputTokens)}
		w.source = fmt.Sprintf("built-in %s, %d tokens", textVersion, cfg.Serving.InputTokens)
	}
	return w, err
}

// Key implements Workload.
func (w *Serving) Key() map[string]string {
	s := w.cfg.Serving
	key := map[string]string{
		"pathway": s.Pathway, "input": w.source, "warmup": strconv.FormatBool(w.cfg.Warmup),
		"num_requests": strconv.Itoa(s.NumRequests), "concurrency": strconv.Itoa(Slots(s)),
	}
	if s.Rate > 0 {
		key["rate"] = fmt.Sprintf("%g/s, %s", s.Rate, s.Arrival)
	}
	switch c := w.Client; w.pathway.Kind {
	case clients.Text:
		key["output_tokens"] = strconv.Itoa(s.OutputTokens)
	case clients.Speech:
		key["voice"] = c.Voice
		if w.pathway.Paced {
			key["pacing"] = fmt.Sprintf("%d words every %v", c.SegmentWords, c.SegmentGap)
		}
	case clients.Transcript:
		key["pacing"] = fmt.Sprintf("%d bytes at %d Hz", c.SegmentBytes, c.SampleRate)
	}
	return key
}

// Requests implements Workload.
func (w *Serving) Requests() int { return len(w.Share.IDs) }

// Schedule implements Workload. The user's own prompts get a fresh tag too, or a second
// run would measure the cache.
func (w *Serving) Schedule(int) load.Schedule {
	sessions := func(yield func(load.Session) bool) {
		for i, id := range w.Share.IDs {
			session := load.Session{First: clients.Request{ID: id, Prompt: Fresh(w.texts[id%len(w.texts)]), MaxTokens: w.cfg.Serving.OutputTokens}}
			if w.Share.Arrivals != nil {
				session.At = w.Share.Arrivals[i]
			}
			if !yield(session) {
				return
			}
		}
	}
	return load.Schedule{Sessions: sessions, OpenLoop: w.Share.Arrivals != nil, Concurrency: min(w.Share.Slots, w.Requests())}
}

// LengthSetting names what sets the length of the prompts.
func (w *Serving) LengthSetting() string {
	if w.builtIn {
		return "serving.input_tokens"
	}
	return "the length of the prompts in serving.prompts_file"
}

// SendsTone reports whether the audio to transcribe has no words.
func (w *Serving) SendsTone() bool {
	return w.pathway.Kind == clients.Transcript && w.cfg.Serving.AudioFile == ""
}
