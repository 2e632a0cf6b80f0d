package metrics

import (
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
)

// A Load pools the samples of a run under load. It takes records one at a time.
type Load struct {
	*Tally
	cfg  settings.Gates
	kind clients.Kind

	gaps   gaps
	firsts []moment
	server ServerTimings

	good      int // requests that met every objective
	waited    int // requests that found no free slot
	offSize   int // answers with more or fewer tokens than were asked for
	cached    int // prompts of which a cache served more than half
	underruns int
}

type moment struct {
	at clients.Stamp
	ms float64
}

// NewLoad returns an empty Load, with room for so many chunks.
func NewLoad(cfg settings.Gates, chunks int) *Load {
	pathway, _ := clients.Find(cfg.Serving.Pathway) // the settings have been validated
	l := &Load{Tally: NewTally(), cfg: cfg, kind: pathway.Kind, gaps: gaps{both: make([]float64, 0, chunks)}}
	l.Samples.Expect(report.MetricTTFT, report.MetricTTFC, report.MetricE2E)
	return l
}

// PoolRounds returns the Load of some rounds, each of which was to have so many requests.
func PoolRounds(cfg settings.Gates, requests int, rounds ...[]clients.Record) *Load {
	chunks := 0
	for _, records := range rounds {
		for i := range records {
			chunks += len(records[i].Outputs) + len(records[i].Others)
		}
	}
	l := NewLoad(cfg, chunks)
	for _, records := range rounds {
		for i := range records {
			l.Add(&records[i])
		}
		l.Unsent(requests - len(records))
		l.EndRound()
	}
	return l
}

// Add takes one record. A failed request gives no latency sample and no tokens.
func (l *Load) Add(rec *clients.Record) {
	l.Tally.Add(rec)
	if rec.OpenLoop {
		l.Samples.Add(report.MetricSlotWait, rec.SlotWait)
		if rec.SlotWait > 0 {
			l.waited++
		}
	}
	if !rec.OK() {
		return
	}
	for name, formula := range loadFormulas {
		if v, ok := formula(rec); ok {
			l.Samples[name] = append(l.Samples[name], v)
		}
	}
	l.firsts = append(l.firsts, moment{rec.Origin(), sample.Millis(TTFT(rec))})
	l.gaps.add(rec)
	l.server.Add(l.Samples, "", rec)

	_, underruns := playback(rec)
	l.underruns += underruns
	if meetsObjectives(rec, l.cfg.Serving.SLO) {
		l.good++
	}
	if rec.OutputTokens() != l.cfg.Serving.OutputTokens {
		l.offSize++
	}
	if u := rec.Usage; u.Cached != nil && u.Prompt != nil && *u.Cached > max(*u.Prompt/2, 64) {
		l.cached++
	}
}

func meetsObjectives(rec *clients.Record, slo config.SLO) bool {
	meets := func(got, objective time.Duration) bool { return objective == 0 || got <= objective }
	return meets(TTFT(rec), slo.TTFT) && meets(meanGap(rec), slo.ITL) && meets(e2e(rec), slo.E2E)
}

// Summary uses the samples up, and may be called once.
func (l *Load) Summary() Summary {
	s := l.Tally.Summary(l.kind == clients.Text)
	s.Metrics[report.MetricITL], s.Metrics[report.MetricTPOC] = l.gaps.summarize()
	s.Timeline = Timeline(report.MetricTTFT, func(yield func(clients.Stamp, float64) bool) {
		for _, m := range l.firsts {
			if !yield(m.at, m.ms) {
				return
			}
		}
	})
	if l.cfg.Serving.SLO != (config.SLO{}) {
		s.Totals.GoodputPerS = report.Figure(float64(l.good) / s.Totals.DurationS)
		s.Totals.GoodputFraction = report.Figure(float64(l.good) / float64(s.Requests.Scheduled))
	}
	switch l.kind {
	case clients.Speech:
		s.Notef("ttft_ms is the time to the first audio, and itl_ms the gaps between audio chunks")
		if s.Metrics[report.MetricRealTimeFactor].N > 0 {
			s.Totals.Underruns = new(l.underruns)
		}
	case clients.Transcript:
		s.Notef("ttft_ms is the time to the first visible transcript, and itl_ms the gaps between its parts")
	default:
		s.Add(l.tokenRemarks(s), SharedReadRemarks(s.Totals))
	}
	s.Add(l.server.Remarks(), l.LatenessRemarks(l.cfg.LifecycleWarn))
	if l.waited > 0 {
		s.Warnf("%d of %d requests waited for a slot, for up to %.1f ms, and their latencies include that: "+
			"the server does not keep up with this rate at this serving.concurrency", l.waited, s.Requests.Scheduled, *s.Metrics[report.MetricSlotWait].Max)
	}
	return s
}

func (l *Load) tokenRemarks(s Summary) (remarks remark.List) {
	ok, tokens, chunks := s.Requests.OK, s.Totals.OutputTokens, s.Totals.Chunks
	if l.offSize > 0 {
		remarks.Warnf("%d of %d answers differ from the %d tokens asked for, with %.1f on average: "+
			"the server may not honour ignore_eos or the length limit", l.offSize, ok, l.cfg.Serving.OutputTokens, float64(tokens)/float64(ok))
	}
	// An answer's last token is often an end mark that no chunk carries.
	if tokens > chunks+ok+chunks/50 {
		remarks.Warnf("chunks hold several tokens (%.2f on average), so itl_ms is the gap between chunks, not tokens", float64(tokens)/float64(chunks))
	}
	if l.cached > 0 {
		remarks.Warnf("a cache served most of %d prompts, though each began with a new tag", l.cached)
	}
	return remarks
}
