package fidelity

import (
	"fmt"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/sample"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/tell"
)

// clockTolerance is how far below zero a lag may be from the conversion of a
// kernel stamp alone.
const clockTolerance = 50 * time.Microsecond

// Judge holds m to the limits of its Config. It reads no clock and does no I/O.
//
// A gate passes if its p99 is below its limit, and fails with no samples. If the
// mock missed its own schedule, the verdict is SERVER_AT_CAPACITY. Otherwise a
// failed gate gives FAIL, or INCONCLUSIVE when stalls of the host account for it.
// No sample is ever dropped from a figure.
func Judge(m *Measurement) *report.Report {
	r, _ := judge(m)
	return r
}

// judge also reports whether stalls of the host voided the run.
func judge(m *Measurement) (r *report.Report, void bool) {
	r = &report.Report{Schema: report.Schema, Definitions: sample.Definitions, Percentiles: sample.Rule, Check: report.Preflight, Name: m.Pathway}
	if m.head != nil {
		*r = *m.head
	}
	r.Metrics = map[string]report.Metric{}
	w, err := newWorkload(m.Config, m.Pathway, m.OwnClient)
	if err != nil {
		return tell.Abort(r, err), false
	}
	r.Workload, r.Server = w.key(), "mock in its own process"
	if w.Via != "" {
		r.Server += ", via " + settings.SafeURL(w.Via)
	}
	if m.Err != nil && len(m.Client) == 0 {
		return tell.Abort(r, m.Err), false
	}

	tally := metrics.NewTally()
	for i := range m.Client {
		tally.Add(&m.Client[i])
	}
	tally.Unsent(max(w.NumSessions-len(m.Client), 0))
	tally.Fill(r, w.Kind == clients.Text)
	if r.Host = metrics.Host(m.Host); r.Host != nil {
		r.Host.MockCPUS = m.mockCPU.Seconds()
	}
	r.Notes = append(r.Notes, w.coverage())
	metrics.WarnOfSharedReads(r)

	timelines, pairing := join(w, m)
	r.Requests.Pairing = &pairing
	backwards := score(r, w, timelines, m.Host.Stalls)
	r.Gates = append(r.Gates, pairingGate(w, pairing), clockGate(backwards))
	nameStages(r, w, timelines)

	if m.Err != nil {
		// Requests that were never sent, or were cut off, are nobody's fault.
		r.Gates = slices.DeleteFunc(r.Gates, func(g report.Gate) bool { return g.Metric == unpaired })
		return tell.Abort(r, m.Err), false
	}
	return r, decide(r, w)
}

// score computes every metric and its gate, one at a time in one buffer. It returns
// the number of lags that ran backwards.
func score(r *report.Report, w workload, timelines []timeline, stalls host.Stalls) (backwards int) {
	values := make([]float64, 0, r.Totals.Chunks)
	for _, m := range formulas {
		gate := report.Gate{Metric: m.name, Stat: "p99", Unit: "ms", Blames: m.blames, Stage: m.stage}
		if m.applies != nil && !m.applies(w) {
			if m.limit != nil {
				r.Gates = append(r.Gates, gate)
			}
			continue
		}
		var limit time.Duration
		if m.limit != nil {
			limit = m.limit(w)
		}
		values = values[:0]
		over, stalled := 0, 0
		m.each(w, timelines, func(s reading) {
			values = append(values, sample.Millis(s.value))
			if m.crosses && s.value < -clockTolerance {
				backwards++
			}
			if m.limit != nil && s.value >= limit {
				over++
				// Twice the stall, since the work that piled up in it has to be done too.
				if lost := stalls.Within(s.from, s.to); lost > 0 && s.value-2*lost < limit {
					stalled++
				}
			}
		})
		summary := report.Summarize(values)
		r.Metrics[m.name] = summary
		if m.name == responseDelivery {
			r.Timeline = metrics.Timeline(m.name, func(yield func(clock.Time, float64) bool) {
				m.each(w, timelines, func(s reading) { yield(s.to, sample.Millis(s.value)) }) // Timeline takes all
			})
		}
		if m.limit != nil {
			r.Gates = append(r.Gates, hold(gate, summary, limit, over, stalled))
		}
	}
	return backwards
}

// hold judges a gate of which over samples broke the limit, stalled of them
// during a stall of the host.
func hold(g report.Gate, m report.Metric, limit time.Duration, over, stalled int) report.Gate {
	g.Value, g.Limit, g.Result = m.P99, new(sample.Millis(limit)), report.Fail
	switch {
	case m.N == 0:
		g.Detail = "it has no samples"
	case *m.P99 < *g.Limit:
		g.Result = report.Pass
	default:
		g.Detail = fmt.Sprintf("%d of %d samples are at or over the limit, the worst at %.3f ms", over, m.N, *m.Max)
		if allowed := m.N - 1 - sample.Rank(m.N, 99, 100); over-stalled <= allowed {
			g.Detail += fmt.Sprintf("; %d of them, in the %s, coincide with stalls that an idle witness thread saw too", stalled, g.Blames)
			g.Blames = blamesHost
		}
	}
	return g
}

const (
	blamesHost = "host"
	unpaired   = "unpaired_fraction"
	clockFault = "clock_faults"
)

func pairingGate(w workload, p report.Pairing) report.Gate {
	fraction := float64(w.NumSessions-p.Paired+p.Stray) / float64(w.NumSessions)
	g := report.Gate{Metric: unpaired, Unit: "fraction", Value: &fraction, Limit: &w.MaxUnpairedFraction,
		Result: report.Pass, Blames: harness, Stage: "pairing"}
	if fraction > w.MaxUnpairedFraction {
		g.Result = report.Fail
		g.Detail = fmt.Sprintf("of %d requests, %d were lost, %d repeated, and %d failed or were cut short; %d more were strays",
			w.NumSessions, p.Lost, p.Repeated, p.Mismatched, p.Stray)
		counts := []int{p.Lost, p.Repeated, p.Mismatched, p.Stray}
		g.Stage = []string{"lost ids", "repeated ids", "failed or cut streams", "stray ids"}[slices.Index(counts, slices.Max(counts))]
	}
	return g
}

func clockGate(backwards int) report.Gate {
	g := report.Gate{Metric: clockFault, Unit: "count", Value: new(float64(backwards)), Limit: new(0.0),
		Result: report.Pass, Blames: harness, Stage: "clock"}
	if backwards > 0 {
		g.Result, g.Detail = report.Fail, "that many messages arrived before they were sent, so the clocks of client and mock disagree"
	}
	return g
}

// nameStages narrows the blame of failed gates by what the others show.
func nameStages(r *report.Report, w workload, timelines []timeline) {
	slowReader := slices.ContainsFunc(r.Gates, func(g report.Gate) bool { return g.Metric == readLag && g.Result == report.Fail && g.Value != nil })
	for i := range r.Gates {
		g := &r.Gates[i]
		if g.Result != report.Fail || g.Value == nil {
			continue
		}
		if g.Metric == metrics.ReadyToSend {
			g.Stage = slowestStage(timelines, w.DispatchDriftThreshold)
		}
		delivery := slices.ContainsFunc(formulas, func(m metric) bool { return m.name == g.Metric && m.paired && m.blames == harness })
		inbound := g.Metric == responseDelivery || g.Metric == "first_chunk_delivery_ms"
		switch {
		// A late read gives waiting chunks the newest one's stamp, and hides a request's end from the scheduler.
		case slowReader && (inbound || g.Stage == stageScheduler):
			g.Stage = stageReader
		case delivery && w.Via != "":
			g.Stage += " through the gateway"
		}
	}
}

// decide sets the verdict from the gates, and reports whether the host voided the run.
func decide(r *report.Report, w workload) (void bool) {
	var lateMock, mocksOwn, harnessOwn, stalled, badClock bool
	for _, g := range r.Gates {
		if g.Result != report.Fail {
			continue
		}
		r.Reasons = append(r.Reasons, reason(g))
		ofMock := g.Value != nil && slices.ContainsFunc(formulas, func(m metric) bool { return m.name == g.Metric && m.blames == mock })
		lateMock, badClock = lateMock || ofMock, badClock || g.Metric == clockFault
		switch {
		case g.Blames == blamesHost:
			stalled = true
		case ofMock:
			mocksOwn = true
		default:
			harnessOwn = true
		}
	}
	switch {
	case badClock: // no figure can be trusted, the mock's included
		r.Verdict = report.Fail
	case lateMock:
		r.Verdict, void = report.ServerAtCapacity, !mocksOwn
	case harnessOwn:
		r.Verdict = report.Fail
	case stalled:
		r.Verdict, void = report.Inconclusive, true
	default:
		r.Verdict = report.Pass
		return false
	}
	r.Reasons = append(r.Reasons, metrics.HostTroubles(r)...)
	r.Next = advice(r, w)
	return void
}

func reason(g report.Gate) string {
	blame := fmt.Sprintf("%s (%s)", g.Blames, g.Stage)
	switch {
	case g.Value == nil:
		return fmt.Sprintf("%s: %s has no samples", blame, g.Metric)
	case g.Stat == "":
		return fmt.Sprintf("%s: %s is %.4g, want at most %g; %s", blame, g.Metric, *g.Value, *g.Limit, g.Detail)
	}
	return fmt.Sprintf("%s: %s p99 is %.3f ms, want below %g ms; %s", blame, g.Metric, *g.Value, *g.Limit, g.Detail)
}
