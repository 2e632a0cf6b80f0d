package metrics

import (
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// work is what a server did in some time. A request counts by the share of its answer that came then.
type work struct{ requests, good, tokens, input float64 }

func (w *work) add(in stretch, requests []served) {
	for i := range requests {
		r := &requests[i]
		share := r.shareIn(in)
		w.requests += share
		w.good += share * float64(count(r.good))
		w.tokens += share * float64(r.tokens)
		w.input += float64(r.input) * float64(count(in.holds(r.due.Add(r.ttft))))
	}
}

// windows holds what lies around the measured requests of rounds in the steady state.
type windows struct {
	*report.Window // nil if the rounds have none

	outside []served // of ramps, fills and drains, and others whose work counts and whose latency does not
	done    work     // in the windows
}

// Window says when the window of the round under way was open, and how long after the start that began.
func (l *Load) Window(opened, closed clients.Stamp, opens time.Duration) {
	if l.earlier != nil {
		l.earlier.Window(opened, closed, opens)
	}
	l.round.window = stretch{opened, closed}
	w := l.windows.report()
	w.OpensS = opens.Seconds()
	w.StampsNS = append(w.StampsNS, [2]int64{int64(opened), int64(closed)})
}

func (w *windows) report() *report.Window {
	if w.Window == nil {
		w.Window = &report.Window{}
	}
	return w.Window
}

// addOutside takes a request that is not measured. Its work may still fall in a window.
func (l *Load) addOutside(rec *clients.Record) {
	if rec.Phase != "" {
		q := &l.windows.report().Fill
		if rec.Phase == clients.Drain {
			q = &l.windows.Drain
		}
		addOutcome(q, rec)
	}
	l.round.around = append(l.round.around, stretch{rec.Sent, rec.Ended})
	if rec.OK() {
		l.windows.outside = append(l.windows.outside, l.servedOf(rec))
	}
}

// complete puts the work of the windows in the place of that of their requests.
func (w *windows) complete(s *Summary) {
	if w.Window == nil {
		return
	}
	s.Window = w.Window
	t := &s.Totals
	replace := func(perS **float64, amount float64) {
		if *perS != nil {
			*perS = report.Figure(amount / t.DurationS)
		}
	}
	replace(&t.RequestsPerS, w.done.requests)
	replace(&t.GoodputPerS, w.done.good)
	replace(&t.OutputTokensPerS, w.done.tokens)
	replace(&t.InputTokensPerS, w.done.input)

	s.Routinef("the window opened after %s s; %d requests filled the server before it, and %d kept the load up after it, which are in no latency",
		stats.Short(w.OpensS), w.Fill.Scheduled, w.Drain.Scheduled)
	for _, f := range w.Fill.Failures {
		s.Warnf("%d requests of the fill failed, such as with %s", f.Count, f.Example)
	}
	for _, f := range w.Drain.Failures {
		s.Warnf("%d requests of the drain failed, such as with %s", f.Count, f.Example)
	}
}

// worth warns of a fill or a window that was short beside the requests.
func (w *windows) worth(s *Summary, rounds int, asked time.Duration) (remarks remark.List) {
	const requestsInAWindow = 3 // one after another
	if w.Window == nil || s.Requests.OK == 0 {
		return remarks
	}
	took, length := s.Figure(report.MetricE2E, "mean")/1000, s.Totals.DurationS/float64(rounds)
	if asked > 0 && length > 1.01*asked.Seconds() {
		remarks.Notef("serving.duration_s was too short for a request of each user, so the window was made %s s long", stats.Short(length))
	}
	if took > w.OpensS {
		remarks.Warnf("a request took %s s, and the window opened after only %s s, so the server may not have been in its steady state: "+
			"set serving.rampup_s to %.0f or more", stats.Short(took), stats.Short(w.OpensS), 2*took+0.5)
	}
	if length < requestsInAWindow*took {
		remarks.Warnf("the window of %s s is short beside a request of %s s, so its figures are those of one moment, and hide a growing queue: "+
			"set serving.duration_s to %.0f or more", stats.Short(length), stats.Short(took), requestsInAWindow*took+0.5)
	}
	return remarks
}
