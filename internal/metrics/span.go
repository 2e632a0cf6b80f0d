package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
)

// A span is one unbroken stretch of load.
type span struct {
	begun, completed bool
	first, last      clients.Stamp
	sent, ended      []clients.Stamp // of the requests that left
	openLoop         bool
	least            time.Duration // that it lasted
}

func (s *span) add(rec *clients.Record) {
	if origin := cmp.Or(rec.Origin(), rec.Dispatched); origin != 0 && (!s.begun || origin < s.first) {
		s.first = origin
		s.begun = true
	}
	end := rec.Ended // a request that hangs keeps the run going
	if rec.OK() {
		end = answerEnd(rec)
	}
	s.last = max(s.last, end)
	s.completed = s.completed || rec.OK()
	s.openLoop = rec.OpenLoop
	if rec.Sent != 0 && rec.Ended != 0 {
		s.sent = append(s.sent, rec.Sent)
		s.ended = append(s.ended, max(rec.Ended, rec.Sent))
	}
}

type spanTotals struct {
	duration time.Duration // first request to the end of the last; nothing for a span in which none completed
	sending  time.Duration // the time in which
	sends    int           // so many requests left
	loaded   time.Duration // first send to last end
	inFlight float64       // seconds, summed over requests
	peak     int
}

func (t *spanTotals) add(s *span) {
	if s.completed && s.begun {
		t.duration += max(s.last.Sub(s.first), s.least)
	}
	last := len(s.sent) - 1
	if last < 0 {
		return
	}
	slices.Sort(s.sent)
	slices.Sort(s.ended)
	loaded := max(s.ended[last].Sub(s.sent[0]), s.least)
	t.loaded += loaded
	if s.openLoop {
		t.sending += s.sent[last].Sub(s.sent[0])
		t.sends += last
	} else { // a closed loop sends in waves, so the gaps between its sends would overstate the rate
		t.sending += loaded
		t.sends += last + 1
	}
	over := 0
	for i, at := range s.sent {
		t.inFlight += s.ended[i].Sub(at).Seconds()
		for over < i && s.ended[over] <= at {
			over++
		}
		t.peak = max(t.peak, i+1-over)
	}
}

func (t *spanTotals) totals() report.Totals {
	return report.Totals{
		DurationS:       t.duration.Seconds(),
		RatePerS:        report.Figure(float64(t.sends) / t.sending.Seconds()),
		MeanConcurrency: report.Figure(t.inFlight / t.loaded.Seconds()),
		PeakConcurrency: t.peak,
	}
}
