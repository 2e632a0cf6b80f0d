package gates

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/ground/userfile"
	"github.com/tarebench/tare/internal/prompt"
	"github.com/tarebench/tare/internal/serving"
)

// work is what the requests of a serving run ask for.
type work struct {
	cfg     Config
	pathway clients.Pathway
	client  clients.Config
	texts   []string // request i takes text i, round and round
	source  string   // of the texts or audio, for the baseline's key
	builtIn bool
	sizes   map[string]baseline.Prompt
}

const inputSeries = "input"

func newWork(cfg Config) (*work, error) {
	s := cfg.Serving
	pathway, err := clients.Find(s.Pathway)
	if err != nil {
		return nil, err
	}
	w := &work{cfg: cfg, pathway: pathway, client: clients.Config{
		Pinned: true, Voice: cfg.TTS.Voice, SegmentWords: cfg.TTS.InputChunkTokens, SegmentGap: cfg.TTS.SegmentGap(),
		SampleRate: cfg.STT.SampleRate, SegmentBytes: cfg.STT.InputChunkBytes,
	}}
	switch {
	case pathway.Kind == clients.Transcript && s.AudioFile != "":
		if w.client.Audio, w.client.SampleRate, err = userfile.WAV(settings.Path(s.AudioFile)); err != nil {
			return nil, fmt.Errorf("serving.audio_file: %w", err)
		}
		w.texts, w.source = []string{""}, fmt.Sprintf("file %.8x", sha256.Sum256(w.client.Audio))
	case pathway.Kind == clients.Transcript:
		w.client.Audio = clients.Tone(cfg.STT.InputLength, cfg.STT.SampleRate)
		w.texts, w.source = []string{""}, fmt.Sprintf("tone of %v", cfg.STT.InputLength)
	case s.PromptsFile != "":
		if w.texts, err = userfile.Prompts(settings.Path(s.PromptsFile)); err != nil {
			return nil, fmt.Errorf("serving.prompts_file: %w", err)
		}
		w.texts = w.texts[:min(len(w.texts), s.NumRequests)]
		sum := sha256.New()
		for _, text := range w.texts {
			fmt.Fprintf(sum, "%d:%s", len(text), text)
		}
		w.source = fmt.Sprintf("file %.8x", sum.Sum(nil))
	default:
		w.texts, w.builtIn = []string{prompt.Filler(s.InputTokens)}, true
		w.source = fmt.Sprintf("built-in %s, %d tokens", prompt.Version, s.InputTokens)
	}
	return w, nil
}

// describe completes the Workload of r.
func (w *work) describe(r *report.Report) {
	s, key := w.cfg.Serving, r.Workload
	key["pathway"], key["input"], key["warmup"] = s.Pathway, w.source, strconv.FormatBool(w.cfg.Warmup)
	key["num_requests"], key["concurrency"] = strconv.Itoa(s.NumRequests), strconv.Itoa(serving.Slots(s))
	if s.Rate > 0 {
		key["rate"] = fmt.Sprintf("%g/s, %s", s.Rate, s.Arrival)
	}
	switch c := w.client; w.pathway.Kind {
	case clients.Text:
		key["output_tokens"] = strconv.Itoa(s.OutputTokens)
	case clients.Speech:
		if key["voice"] = c.Voice; w.pathway.Paced {
			key["pacing"] = fmt.Sprintf("%d words every %v", c.SegmentWords, c.SegmentGap)
		}
	case clients.Transcript:
		key["pacing"] = fmt.Sprintf("%d bytes at %d Hz", c.SegmentBytes, c.SampleRate)
	}
}

// request returns the request at one place of the schedule. The user's own prompts
// get a fresh tag too, or a second run would measure the cache.
func (w *work) request(id int) clients.Request {
	return clients.Request{ID: id, Prompt: prompt.Fresh(w.texts[id%len(w.texts)]), MaxTokens: w.cfg.Serving.OutputTokens}
}

// lengthSetting names what sets the length of the prompts.
func (w *work) lengthSetting() string {
	if w.builtIn {
		return "serving.input_tokens"
	}
	return "the length of the prompts in serving.prompts_file"
}

// warmUp sends a few unmeasured requests, which also size a built-in prompt. A size
// that a baseline holds is kept, so that the work stays the same.
func (w *work) warmUp(ctx context.Context, r *report.Report, s *server, stored map[string]baseline.Prompt) (err error) {
	if !w.cfg.Warmup {
		return nil
	}
	send := func(text string) (int, error) {
		return persist(func() (int, error) { return s.warmUp(ctx, text, w.lengthSetting()) })
	}
	size, known := stored[inputSeries]
	switch {
	case !w.builtIn || w.pathway.Kind != clients.Text:
		_, err = send(w.texts[0])
	case known:
		w.resize(size)
		_, err = send(w.texts[0])
	default:
		sizer := prompt.Sizer{Count: func(words int) (int, error) { return send(prompt.Filler(words)) }}
		if size, err = sizer.Near(w.cfg.Serving.InputTokens); err != nil {
			size = baseline.Prompt{Words: w.cfg.Serving.InputTokens}
		}
		w.resize(size)
	}
	if passing(err) {
		r.Warnings = append(r.Warnings, err.Error())
		return nil
	}
	return explainCut(err, w.lengthSetting())
}

func (w *work) resize(size baseline.Prompt) {
	w.texts, w.sizes = []string{prompt.Filler(size.Words)}, map[string]baseline.Prompt{inputSeries: size}
}

// cut returns an error if the server read less of a prompt than it has.
func (w *work) cut(records []clients.Record, sizedBefore bool) error {
	size := w.sizes[inputSeries]
	for i := range records {
		if counted := records[i].Usage.Prompt; records[i].OK() && cutShort(counted, size) {
			return cutError(*counted, size.Tokens, w.lengthSetting(), sizedBefore)
		}
	}
	return nil
}

// passing reports whether err is a failure that the next request might not share.
// How often a server fails is for the measured requests to show.
func passing(err error) bool {
	e, ok := errors.AsType[*refusedError](err)
	return ok && e.hint == "" && e.rec.Cause != clients.CauseTimeout && e.rec.Cause != clients.CauseConnect
}

func persist(send func() (int, error)) (tokens int, err error) {
	const tries = 3
	for range tries {
		if tokens, err = send(); !passing(err) {
			break
		}
	}
	return tokens, err
}

// hint says which setting may mend a failed request.
func (w *work) hint(rec *clients.Record) string {
	if rec.Cause == clients.CauseNoOutput && w.pathway.Kind == clients.Transcript && w.cfg.Serving.AudioFile == "" {
		return "; a tone has no words to transcribe: set serving.audio_file"
	}
	return requestHint(rec, w.lengthSetting()+" and serving.output_tokens")
}
