package workload

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/lengths"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
)

// Serving is the Workload of the gate under load. Call WarmUp before Schedule, and Close when done.
type Serving struct {
	Client clients.Config             // the settings of the client that belong to the work
	Share  Share                      // this shard's part
	Sizes  map[string]baseline.Prompt // of the prompts, once WarmUp has sized them

	// Pace is how fast the server is taken to be, and sizes the fill. Unset, it is guessed from the length of a round.
	Pace Pace

	// FromEmpty makes a round as it was for a baseline that is not Steady: it is measured from its first
	// request after any ramp, users start in step, and none pauses after a session.
	FromEmpty bool

	cfg      settings.Gates
	pathway  clients.Pathway
	source   source
	extras   extras
	own      Own
	asBefore bool
	pauses   lengths.Distribution // after an answer
	plan     plan
	traffic  *Traffic // once it has been sampled

	// step, if set, is the window of a step of a search. Any source is then measured in the steady state, and
	// begins again when it ends.
	step time.Duration
	peak peak // of a source with times, in such a step

	prompts     []string    // the user's own, or an empty one beside audio; nil for built-in text
	origin      string      // of the prompts or audio, for the key
	fileRemarks remark.List // what is sent of the user's prompts, and what is not
	remedy      remedy
	counts      promptCounts
	shortfalls  shortfalls
}

var defaults = settings.Defaults[settings.Gates]().Serving

// Bound returns the most requests of a round, over all shards, or 0 if only time or a file's end bounds them.
func Bound(s config.Serving) int {
	isSet := s.NumRequestsSet || s.NumRequests != defaults.NumRequests
	if !isSet && (s.Duration > 0 || Ends(s)) {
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
	set("output_lengths", s.OutputLengths != "", outputLengths(s))
	set("think_times", s.ThinkTimes != "", thinkTimes(s))
	set("session_turns", s.SessionTurns != "", sessionTurns(s))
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
	return newServing(ctx, cfg, own, Share{Index: index, Count: count}, false, nil)
}

// AsBefore returns the work that the releases without an account made of the same file, for the sake of their
// baselines. It is nil if that is the same as w, or they had none.
func (w *Serving) AsBefore(ctx context.Context) *Serving {
	s := w.cfg.Serving
	if !Ends(s) || s.Columns != (config.Columns{}) || s.TimeUnit != "" || s.BlockTokens > 0 || s.Models != "" || w.source.reusable {
		return nil
	}
	before, err := newServing(ctx, w.cfg, w.own, w.Share, true, nil)
	if err != nil {
		return nil
	}
	if maps.Equal(before.Key(), w.Key()) {
		before.Close()
		return nil
	}
	return before
}

// newServing opens a source, unless it is given one.
func newServing(ctx context.Context, cfg settings.Gates, own Own, share Share, asBefore bool, opened *source) (*Serving, error) {
	index, count := share.Index, share.Count
	s := cfg.Serving
	pathway, err := metrics.PathwayOf(s)
	if err != nil {
		return nil, err
	}
	w := &Serving{cfg: cfg, pathway: pathway, own: own, asBefore: asBefore, pauses: thinkTimes(s), Client: clients.Config{
		Pinned: true, WholeAnswers: !s.Streams(), Voice: cfg.TTS.Voice, SegmentWords: cfg.TTS.InputChunkTokens, SegmentGap: cfg.TTS.SegmentGap(),
		SampleRate: cfg.STT.SampleRate, SegmentBytes: cfg.STT.InputChunkBytes,
	}}
	k, err := kindOf(s)
	if err != nil {
		return nil, err
	}
	if err := w.checkPathway(k); err != nil {
		return nil, err
	}
	if err := w.loadInputs(); err != nil {
		return nil, err
	}
	if opened != nil {
		w.source = *opened
	} else if w.source, err = openSource(ctx, setup{s, pathway, w.prompts, asBefore}, k, own); err != nil {
		return nil, err
	}
	w.extras = newExtras(s)
	w.Share = Share{Index: index, Count: count, AllSlots: slotsOf(s, s.Rate > 0 || w.source.timed)}
	if bound := Bound(s); w.source.outlines != nil && bound > 0 && bound < count {
		err = fmt.Errorf(tooFewForShards, "serving.num_requests", bound, count)
	}
	if err = cmp.Or(err, w.Share.check()); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Timed reports whether the sessions have times of their own.
func (w *Serving) Timed() bool { return w.source.timed }

// Close closes the user's files.
func (w *Serving) Close() {
	if w.source.close != nil {
		w.source.close()
	}
}

// Key implements Workload.
func (w *Serving) Key() map[string]string {
	s := w.cfg.Serving
	key := map[string]string{
		"pathway": s.Pathway, "input": w.origin, sessionsKey: "built-in", "warmup": strconv.FormatBool(w.cfg.Warmup),
		"num_requests": strconv.Itoa(Bound(s)), "concurrency": strconv.Itoa(w.Share.AllSlots),
	}
	if s.Rate > 0 {
		key["rate"] = fmt.Sprintf("%g/s, %s", s.Rate, strings.Replace(s.Arrival, "gamma", "poisson", 1)) // the burstiness tells them apart
	}
	p, c := w.pathway, w.Client
	if p.MakesTokens && !w.source.setsAnswers {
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
	w.source.describe(key)
	w.extras.describe(key)
	return key
}

// LengthSetting names what sets the length of the prompts.
func (w *Serving) LengthSetting() string { return w.source.lengthSetting }

// HasOwnBodies reports whether a server may refuse one request for a member that the others lack.
func (w *Serving) HasOwnBodies() bool { return w.source.ownBodies }

// Account says how the user's file was read, if there is one. It needs no server.
func (w *Serving) Account() (remarks remark.List) {
	remarks.Add(w.fileRemarks)
	if Ends(w.cfg.Serving) {
		remarks.Add(w.source.remarks())
	}
	return remarks
}

// SendsTone reports whether the audio to transcribe has no words.
func (w *Serving) SendsTone() bool {
	return w.pathway.TakesAudio && w.cfg.Serving.AudioFile == ""
}
