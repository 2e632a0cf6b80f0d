package workload

import (
	"fmt"
	"slices"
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

	cfg     settings.Gates
	pathway clients.Pathway
	texts   []string // request i takes text i, round and round
	source  string   // of the texts or audio, for the key
	builtIn bool

	sizedByBaseline bool
}

// inputSeries is the name of the built-in prompt in a golden file.
const inputSeries = "input"

// NewServing returns the work of shard index of count. It reads the user's files.
func NewServing(cfg settings.Gates, index, count int) (*Serving, error) {
	share, err := Split(cfg.Serving, index, count)
	if err != nil {
		return nil, err
	}
	pathway, err := clients.Find(cfg.Serving.Pathway)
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

// WarmUp sends a few unmeasured requests, which also size a built-in prompt. A size
// that a baseline holds is kept, so that the work stays the same.
func (w *Serving) WarmUp(probe Probe, stored map[string]baseline.Prompt) error {
	if !w.cfg.Warmup {
		return nil
	}
	size, known := stored[inputSeries]
	if w.builtIn && w.pathway.Kind == clients.Text {
		if !known {
			return w.size(probe)
		}
		w.sizedByBaseline = true
		w.resize(size)
	}
	_, err := probe(Fresh(w.texts[0]))
	return err
}

func (w *Serving) size(probe Probe) error {
	size, err := probe.sizer().Near(w.cfg.Serving.InputTokens)
	if err != nil {
		size = baseline.Prompt{Words: w.cfg.Serving.InputTokens}
	}
	w.resize(size)
	return explainTruncation(err, w.LengthSetting())
}

func (w *Serving) resize(size baseline.Prompt) {
	w.texts = []string{Filler(size.Words)}
	w.Sizes = map[string]baseline.Prompt{inputSeries: size}
}

// CheckRead returns an error if the server read less of a prompt than it has.
func (w *Serving) CheckRead(records []clients.Record) error {
	size := w.Sizes[inputSeries]
	for i := range records {
		if counted := records[i].Usage.Prompt; records[i].OK() && isTruncated(counted, size) {
			return truncatedError(*counted, size.Tokens, w.LengthSetting(), w.sizedByBaseline)
		}
	}
	return nil
}

// Remarks says how long the user's own prompts were by the server's count.
func (w *Serving) Remarks(rounds [][]clients.Record) (remarks remark.List) {
	var counts []int
	for _, records := range rounds {
		for i := range records {
			if rec := &records[i]; rec.OK() && rec.Usage.Prompt != nil {
				counts = append(counts, *rec.Usage.Prompt)
			}
		}
	}
	if len(counts) > 0 && !w.builtIn {
		remarks.Notef("prompt tokens by the server's count: from %d to %d", slices.Min(counts), slices.Max(counts))
	}
	return remarks
}

// SendsTone reports whether the audio to transcribe has no words.
func (w *Serving) SendsTone() bool {
	return w.pathway.Kind == clients.Transcript && w.cfg.Serving.AudioFile == ""
}
