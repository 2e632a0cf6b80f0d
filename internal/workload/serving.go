package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
)

// Serving is the Workload of the gate under load. Call WarmUp before Schedule, and Close when done.
type Serving struct {
	Client clients.Config             // the settings of the client that belong to the work
	Share  Share                      // this shard's part
	Sizes  map[string]baseline.Prompt // of the prompts, once WarmUp has sized them

	// Loop makes a source with times begin again, for as long as the round lasts.
	Loop bool

	cfg     settings.Gates
	pathway clients.Pathway
	source  source // nil for plain requests, which are one of texts each, and for an own workload
	own     Own
	timed   bool // the source has times
	plan    plan

	texts       []string // plain request i takes text i, round and round; warm-ups take them too
	origin      string   // of the texts or audio, for the key
	builtIn     bool
	fileRemarks remark.List // what is sent of the user's prompts, and what is not
	remedy      remedy
	counts      promptCounts
}

// inputSeries is the name of the built-in prompt in a golden file.
const inputSeries = "input"

var defaults = settings.Defaults[settings.Gates]().Serving

// Bound returns the most requests of a round, over all shards, or 0 if only time or a file's end bounds them.
func Bound(s config.Serving) int {
	isSet := s.NumRequestsSet || s.NumRequests != defaults.NumRequests
	if !isSet && (s.Duration > 0 || s.RequestsFile != "" || s.TraceFile != "") {
		return 0
	}
	return s.NumRequests
}

// shapeKey holds the settings that make a workload other than plain requests in a plain round.
func shapeKey(s config.Serving) map[string]string {
	key := map[string]string{}
	set := func(name string, differs bool, value fmt.Stringer) {
		if differs {
			key[name] = value.String()
		}
	}
	set("duration", s.Duration > 0, s.Duration)
	set("rampup", s.Rampup > 0, s.Rampup)
	set("think", s.Think > 0, s.Think)
	set("output_lengths", s.OutputLengths != "", distribution(s.OutputLengths, 0))
	for name, v := range map[string]float64{"seed": float64(s.Seed), "burstiness": s.Burstiness, "trace_speed": s.TraceSpeed} {
		if v != 1 {
			key[name] = strconv.FormatFloat(v, 'f', -1, 64)
		}
	}
	return key
}

// sessionsKey is in the key of every workload but the plain one.
const sessionsKey = "sessions"

// IsPlain reports whether a workload's key is that of serving.num_requests requests, numbered from 0.
func IsPlain(key map[string]string) bool { return key[sessionsKey] == "" }

// NewServing returns the work of shard index of count. It reads the user's files. own may be nil.
func NewServing(ctx context.Context, cfg settings.Gates, own Own, index, count int) (*Serving, error) {
	s := cfg.Serving
	pathway, err := clients.Find(s.Pathway)
	if err != nil {
		return nil, err
	}
	w := &Serving{cfg: cfg, pathway: pathway, own: own, Client: clients.Config{
		Pinned: true, Voice: cfg.TTS.Voice, SegmentWords: cfg.TTS.InputChunkTokens, SegmentGap: cfg.TTS.SegmentGap(),
		SampleRate: cfg.STT.SampleRate, SegmentBytes: cfg.STT.InputChunkBytes,
	}}
	if err := w.checkPathway(); err != nil {
		return nil, err
	}
	if err := w.loadTexts(); err != nil {
		return nil, err
	}
	if err := w.openSource(ctx); err != nil {
		return nil, err
	}
	w.Share = Share{Index: index, Count: count, AllSlots: slotsOf(s, s.Rate > 0 || w.timed)}
	if bound := Bound(s); own == nil && bound > 0 && bound < count {
		err = fmt.Errorf(tooFewForShards, "serving.num_requests", bound, count)
	}
	if err = cmp.Or(err, w.Share.check()); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Serving) loadTexts() error {
	switch s := w.cfg.Serving; {
	case w.pathway.TakesAudio:
		return w.loadAudio()
	case s.PromptsFile != "":
		return w.loadPrompts()
	default:
		w.builtIn = true
		w.texts = []string{Filler(s.InputTokens)}
		w.origin = fmt.Sprintf("built-in %s, %d tokens", textVersion, s.InputTokens)
		return nil
	}
}

func (w *Serving) openSource(ctx context.Context) (err error) {
	s := w.cfg.Serving
	shaped := needsText(s) || s.RequestsFile != "" || s.InputLengths != ""
	switch {
	case w.own != nil && (shaped || s.PromptsFile != "" || s.Rampup > 0):
		return errors.New("the check has a workload of its own, so no serving. setting may give files, lengths, prefixes, turns or a ramp")
	case s.TraceFile != "":
		progress.Begin(ctx, "reading serving.trace_file", 0)
		w.source, err = readTrace(ctx, s)
		w.timed = true
	case s.RequestsFile != "":
		progress.Begin(ctx, "reading serving.requests_file", 0)
		r, err := newRecorded(ctx, s, w.pathway)
		if err != nil {
			return err
		}
		w.source, w.timed = r, r.file.timed
	case w.own != nil, !shaped && len(shapeKey(s)) == 0:
	case w.builtIn:
		w.source = newMadeUp(s, nil)
	default:
		w.source = newMadeUp(s, w.texts)
	}
	if w.builtIn && (w.source != nil || w.own != nil) {
		const warmUpWords = 16 // until the server's scale is known
		w.texts = []string{Filler(warmUpWords)}
	}
	return err
}

// Timed reports whether the sessions have times of their own.
func (w *Serving) Timed() bool { return w.timed }

// Close closes the user's files.
func (w *Serving) Close() {
	if r, ok := w.source.(*recorded); ok {
		r.file.close()
	}
}

// Key implements Workload.
func (w *Serving) Key() map[string]string {
	s := w.cfg.Serving
	key := map[string]string{
		"pathway": s.Pathway, "input": w.origin, "warmup": strconv.FormatBool(w.cfg.Warmup),
		"num_requests": strconv.Itoa(Bound(s)), "concurrency": strconv.Itoa(w.Share.AllSlots),
	}
	if s.Rate > 0 {
		key["rate"] = fmt.Sprintf("%g/s, %s", s.Rate, strings.Replace(s.Arrival, "gamma", "poisson", 1)) // the burstiness tells them apart
	}
	p, c := w.pathway, w.Client
	if p.MakesTokens {
		key["output_tokens"] = strconv.Itoa(s.OutputTokens)
	}
	if p.Batches {
		key["batch_size"] = strconv.Itoa(w.batchSize())
	}
	if p.MakesAudio {
		key["voice"] = c.Voice
	}
	if p.TakesAudio {
		key["pacing"] = fmt.Sprintf("%d bytes at %d Hz", c.SegmentBytes, c.SampleRate)
	} else if p.Paced {
		key["pacing"] = fmt.Sprintf("%d words every %v", c.SegmentWords, c.SegmentGap)
	}
	maps.Copy(key, shapeKey(s))
	if s.OutputLengths != "" {
		delete(key, "output_tokens")
	}
	switch {
	case w.own != nil:
		key[sessionsKey] = "own"
		w.describeOwn(key)
	case w.source != nil:
		key[sessionsKey] = "built-in"
		w.source.describe(key)
	}
	return key
}

// LengthSetting names what sets the length of the prompts.
func (w *Serving) LengthSetting() string {
	switch s := w.cfg.Serving; {
	case w.own != nil:
		return "the length of the workload's prompts"
	case s.TraceFile != "" || s.RequestsFile != "":
		return "serving.max_input_tokens"
	case !w.builtIn:
		return "the length of the prompts in serving.prompts_file"
	case s.Turns > 1 || s.PrefixTokens > 0:
		return "serving.turns, serving.prefix_tokens or the lengths of the turns"
	case s.InputLengths != "":
		return "serving.input_lengths"
	}
	return "serving.input_tokens"
}

// SendsTone reports whether the audio to transcribe has no words.
func (w *Serving) SendsTone() bool {
	return w.pathway.TakesAudio && w.cfg.Serving.AudioFile == ""
}
