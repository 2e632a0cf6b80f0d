// Package serving does the arithmetic and gives the verdict of a run under load.
// It takes records as input, and has no clock or socket.
package serving

import (
	"fmt"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
)

// The latency metrics.
const (
	TTFT     = "ttft_ms"
	ITL      = "itl_ms"
	TTFC     = "ttfc_ms"
	TPOC     = "tpoc_ms"
	E2E      = "e2e_ms"
	SlotWait = "slot_wait_ms"
	RTF      = "real_time_factor"
)

// Figures pools the samples of records, which it takes one at a time. It keeps
// eight bytes of each chunk.
type Figures struct {
	*metrics.Tally
	cfg  settings.Gates
	kind clients.Kind

	// Most gaps are samples of both ITL and TPOC, and are kept once.
	gaps, itlOnly, tpocOnly []float64

	firsts  []moment
	server  metrics.ServerTimings
	good    int
	waited  int // requests that found no free slot
	offSize int // answers with more or fewer tokens than were asked for
	cached  int // prompts of which a cache served more than half

	underruns int
}

type moment struct {
	at clients.Stamp
	ms float64
}

// NewFigures returns empty Figures, with room for so many chunks.
func NewFigures(cfg settings.Gates, chunks int) *Figures {
	pathway, _ := clients.Find(cfg.Serving.Pathway) // the settings have been validated
	f := &Figures{Tally: metrics.NewTally(), cfg: cfg, kind: pathway.Kind, gaps: make([]float64, 0, chunks)}
	f.Samples.Expect(TTFT, TTFC, E2E)
	return f
}

// Add takes one record. A failed request gives no latency sample and no tokens.
func (f *Figures) Add(rec *clients.Record) {
	f.Tally.Add(rec)
	if rec.OpenLoop {
		f.Samples.Add(SlotWait, rec.SlotWait)
		if rec.SlotWait > 0 {
			f.waited++
		}
	}
	if !rec.OK() {
		return
	}
	origin := rec.Origin()
	first, last, _ := metrics.ChunkSpan(rec)
	ttft, e2e := rec.Outputs[0].Sub(origin), last.Sub(origin)
	f.Samples.Add(TTFT, ttft)
	f.Samples.Add(TTFC, first.Sub(origin))
	f.Samples.Add(E2E, e2e)
	f.firsts = append(f.firsts, moment{origin, sample.Millis(ttft)})
	f.addGaps(rec)
	f.server.Add(f.Samples, "", rec)
	f.addAudio(rec, e2e)

	var meanGap time.Duration
	if n := len(rec.Outputs); n > 1 {
		meanGap = rec.Outputs[n-1].Sub(rec.Outputs[0]) / time.Duration(n-1)
	}
	meets := func(got, objective time.Duration) bool { return objective == 0 || got <= objective }
	if slo := f.cfg.Serving.SLO; meets(ttft, slo.TTFT) && meets(meanGap, slo.ITL) && meets(e2e, slo.E2E) {
		f.good++
	}
	if rec.OutputTokens() != f.cfg.Serving.OutputTokens {
		f.offSize++
	}
	if u := rec.Usage; u.Cached != nil && u.Prompt != nil && *u.Cached > max(*u.Prompt/2, 64) {
		f.cached++
	}
}

func appendGaps(to []float64, stamps []clients.Stamp) []float64 {
	for i := 1; i < len(stamps); i++ {
		to = append(to, sample.Millis(stamps[i].Sub(stamps[i-1])))
	}
	return to
}

func (f *Figures) addGaps(rec *clients.Record) {
	if len(rec.Others) == 0 {
		f.gaps = appendGaps(f.gaps, rec.Outputs)
		return
	}
	chunks := slices.Concat(rec.Others, rec.Outputs)
	slices.Sort(chunks)
	from := slices.Index(chunks, rec.Outputs[0])
	for from+len(rec.Outputs) < len(chunks) && chunks[from+1] == rec.Outputs[0] && !slices.Equal(chunks[from:from+len(rec.Outputs)], rec.Outputs) {
		from++ // past a role chunk that came in the same read
	}
	if to := from + len(rec.Outputs); to <= len(chunks) && slices.Equal(chunks[from:to], rec.Outputs) {
		f.gaps = appendGaps(f.gaps, rec.Outputs)
		f.tpocOnly = appendGaps(appendGaps(f.tpocOnly, chunks[:from+1]), chunks[to-1:])
		return
	}
	f.itlOnly, f.tpocOnly = appendGaps(f.itlOnly, rec.Outputs), appendGaps(f.tpocOnly, chunks)
}

// addAudio plays the audio from its first chunk. An underrun is a chunk that comes
// after the sound before it has ended.
func (f *Figures) addAudio(rec *clients.Record, e2e time.Duration) {
	length := rec.InputAudio
	if rec.SampleRate > 0 && len(rec.OutputBytes) == len(rec.Outputs) {
		dry := rec.Outputs[0]
		for i, arrived := range rec.Outputs {
			if arrived > dry {
				f.underruns, dry = f.underruns+1, arrived
			}
			sound := time.Duration(rec.OutputBytes[i]) * time.Second / time.Duration(2*rec.SampleRate)
			dry, length = dry.Add(sound), length+sound
		}
	}
	if length > 0 {
		f.Samples[RTF] = append(f.Samples[RTF], e2e.Seconds()/length.Seconds())
	}
}

// Fill puts the figures in r, with warnings of what makes them doubtful. It uses
// them up, and may be called once.
func (f *Figures) Fill(r *report.Report) {
	f.Tally.Fill(r, f.kind == clients.Text)
	itl := f.gaps
	if len(f.itlOnly) > 0 {
		itl = slices.Concat(f.gaps, f.itlOnly)
	}
	r.Metrics[ITL] = report.Summarize(itl)
	r.Metrics[TPOC] = report.Summarize(append(f.gaps, f.tpocOnly...))
	r.Timeline = metrics.Timeline(TTFT, func(yield func(clients.Stamp, float64) bool) {
		for _, m := range f.firsts {
			if !yield(m.at, m.ms) {
				return
			}
		}
	})
	if f.cfg.Serving.SLO != (settings.SLO{}) {
		r.Totals.GoodputPerS = report.Figure(float64(f.good) / r.Totals.DurationS)
		r.Totals.GoodputFraction = report.Figure(float64(f.good) / float64(r.Requests.Scheduled))
	}
	switch f.kind {
	case clients.Speech:
		r.Notes = append(r.Notes, "ttft_ms is the time to the first audio, and itl_ms the gaps between audio chunks")
		if r.Metrics[RTF].N > 0 {
			r.Totals.Underruns = &f.underruns
		}
	case clients.Transcript:
		r.Notes = append(r.Notes, "ttft_ms is the time to the first visible transcript, and itl_ms the gaps between its parts")
	default:
		f.warnOfTokens(r)
	}
	f.server.Explain(r)
	f.WarnOfDrift(r, f.cfg.LifecycleWarn)
	if f.waited > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%d of %d requests waited for a slot, for up to %.1f ms, and their latencies include that: "+
			"the server does not keep up with this rate at this serving.concurrency", f.waited, r.Requests.Scheduled, *r.Metrics[SlotWait].Max))
	}
}

func (f *Figures) warnOfTokens(r *report.Report) {
	ok, tokens, chunks := r.Requests.OK, r.Totals.OutputTokens, r.Totals.Chunks
	if asked := f.cfg.Serving.OutputTokens; f.offSize > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%d of %d answers differ from the %d tokens asked for, with %.1f on average: "+
			"the server may not honour ignore_eos or the length limit", f.offSize, ok, asked, float64(tokens)/float64(ok)))
	}
	// An answer's last token is often an end mark that no chunk carries.
	if tokens > chunks+ok+chunks/50 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("chunks hold several tokens (%.2f on average), so itl_ms is the gap between chunks, not tokens",
			float64(tokens)/float64(chunks)))
	}
	if f.cached > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("a cache served most of %d prompts, though each began with a new tag", f.cached))
	}
	metrics.WarnOfSharedReads(r)
}
