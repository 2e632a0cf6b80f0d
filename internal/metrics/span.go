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
	window           stretch       // its measured part, if it has one
	due              int           // requests that are measured
	around           []stretch     // the requests outside that, each from sent to ended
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
	s.due++
	s.addInFlight(stretch{rec.Sent, rec.Ended})
}

func (s *span) addInFlight(request stretch) {
	if request.from != 0 && request.to != 0 {
		s.sent = append(s.sent, request.from)
		s.ended = append(s.ended, max(request.to, request.from))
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

// measured returns the time that the span's throughput is of.
func (s *span) measured() stretch {
	if s.window != (stretch{}) {
		return s.window
	}
	return stretch{s.first, max(s.last, s.first.Add(s.least))}
}

func (t *spanTotals) add(s *span) {
	if s.completed && s.begun {
		t.duration += s.measured().length()
	}
	if s.window != (stretch{}) {
		for _, request := range s.around {
			s.addInFlight(request)
		}
	}
	last := len(s.sent) - 1
	if last < 0 {
		return
	}
	slices.Sort(s.sent)
	slices.Sort(s.ended)
	loaded := cmp.Or(s.window, stretch{s.sent[0], max(s.ended[last], s.sent[0].Add(s.least))})
	t.loaded += loaded.length()
	over := 0
	for i, at := range s.sent {
		inFlight := stretch{at, s.ended[i]}.within(loaded).length()
		t.inFlight += inFlight.Seconds()
		for over < i && s.ended[over] <= at {
			over++
		}
		if inFlight > 0 || loaded != s.window {
			t.peak = max(t.peak, i+1-over)
		}
	}
	switch {
	case loaded == s.window:
		t.sending += loaded.length()
		t.sends += s.due
	case s.openLoop:
		t.sending += s.sent[last].Sub(s.sent[0])
		t.sends += last
	default: // a closed loop sends in waves, so the gaps between its sends would overstate the rate
		t.sending += loaded.length()
		t.sends += last + 1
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
