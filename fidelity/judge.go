package fidelity

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/stats"
)

// clockTolerance is how far below zero a lag may be from the conversion of a
// kernel stamp alone.
const clockTolerance = 50 * time.Microsecond

// A judgement is what a Measurement comes to.
type judgement struct {
	Summary  metrics.Summary
	Decision regress.Decision
	host     *report.Host
	void     bool // stalls of the host spoiled the run
}

// judge reads no clock and does no I/O. For a run that was cut short it gives the gates,
// and no verdict.
func judge(w workload, m *Measurement) judgement {
	tally := metrics.NewTally()
	for i := range m.Client {
		tally.Add(&m.Client[i])
	}
	tally.Unsent(max(w.NumSessions-len(m.Client), 0))
	s := tally.Summary(w.MakesTokens)
	s.Notef("%s", w.coverage())
	if w.MakesTokens && w.images() != w.Text.Images {
		s.Warnf("this pathway takes no images, so text.images is not certified on it")
	}
	if w.MakesTokens && w.cancelFraction() == 0 && w.Text.CancelFraction > 0 {
		s.Warnf("an answer of one chunk has no middle to leave in, so text.cancel_fraction is not certified here")
	}
	if w.endsBeforeSteady() {
		s.Warnf("all sessions were due before the first had ended, so this is not the steady load of that rate, which is %.0f streams: set num_sessions to %.0f or more",
			w.steadyStreams(), 3*w.steadyStreams()*float64(w.requests()))
	}
	s.Add(metrics.SharedReadRemarks(s.Totals))

	timelines, pairing := join(w, m)
	scored := score(w, timelines, m.Host.Stalls, s.Totals.Chunks)
	maps.Copy(s.Metrics, scored.metrics)
	s.Timeline = scored.timeline
	s.Requests.Pairing = &pairing
	gates := scored.gates
	if m.Err == nil { // requests that were never sent, or were cut off, are nobody's fault
		gates = append(gates, pairingGate(w, pairing))
	}
	gates = append(gates, clockGate(scored.backwards))
	nameStages(gates, w, timelines)

	j := judgement{Summary: s, Decision: regress.Decision{Gates: gates}, host: metrics.Host(m.Host)}
	if j.host != nil {
		j.host.MockCPUS = m.mockCPU.Seconds()
	}
	if m.Err == nil {
		j.Decision, j.void = decide(gates, w, metrics.HostTroubles(j.host, s.Totals))
	}
	return j
}

// scores holds every metric of the formulas, and its gate.
type scores struct {
	metrics   map[string]report.Metric
	gates     []report.Gate
	timeline  *report.Timeline
	backwards int // lags that ran backwards
}

// score computes one metric at a time, in one buffer with room for so many chunks.
func score(w workload, timelines []timeline, stalls host.Stalls, chunks int) scores {
	all := scores{metrics: map[string]report.Metric{}}
	values := make([]float64, 0, chunks)
	for _, f := range formulas {
		gate := report.Gate{Metric: f.name, Stat: "p99", Unit: "ms", Blames: f.blames, Stage: f.stage}
		if f.applies != nil && !f.applies(w) {
			if f.limit != nil {
				all.gates = append(all.gates, gate)
			}
			continue
		}
		var limit time.Duration
		if f.limit != nil {
			limit = f.limit(w)
		}
		values = values[:0]
		over, stalled := 0, 0
		f.each(w, timelines, func(s reading) {
			values = append(values, stats.Millis(s.value))
			if f.crosses && s.value < -clockTolerance {
				all.backwards++
			}
			if f.limit != nil && s.value >= limit {
				over++
				// Twice the stall, since the work that piled up in it has to be done too.
				if lost := stalls.Within(s.from, s.to); lost > 0 && s.value-2*lost < limit {
					stalled++
				}
			}
		})
		summary := report.Summarize(values)
		all.metrics[f.name] = summary
		if f.name == report.MetricResponseDelivery {
			all.timeline = metrics.Timeline(f.name, func(yield func(clock.Time, float64) bool) {
				f.each(w, timelines, func(s reading) { yield(s.to, stats.Millis(s.value)) }) // Timeline takes all
			})
		}
		if f.limit != nil {
			all.gates = append(all.gates, hold(gate, summary, limit, over, stalled))
		}
	}
	return all
}

// hold judges a gate of which over samples broke the limit, stalled of them
// during a stall of the host.
func hold(g report.Gate, m report.Metric, limit time.Duration, over, stalled int) report.Gate {
	g.Value = m.P99
	g.Limit = new(stats.Millis(limit))
	g.Result = report.Fail
	switch {
	case m.N == 0:
		g.Detail = "it has no samples"
	case *m.P99 < *g.Limit:
		g.Result = report.Pass
	default:
		g.Detail = fmt.Sprintf("%d of %d samples are at or over the limit, the worst at %.3f ms", over, m.N, *m.Max)
		if allowed := m.N - 1 - stats.Rank(m.N, 99, 100); over-stalled <= allowed {
			g.Detail += fmt.Sprintf("; %d of them, in the %s, coincide with stalls that an idle thread saw too", stalled, g.Blames)
			g.Blames = blamesHost
		}
	}
	return g
}

const (
	blamesHost = "host"
	unpaired   = "unpaired_fraction"
	clockFault = "clock_faults"

	stageCutStreams = "failed or cut streams"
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
		g.Stage = []string{"lost ids", "repeated ids", stageCutStreams, "stray ids"}[slices.Index(counts, slices.Max(counts))]
	}
	return g
}

func clockGate(backwards int) report.Gate {
	g := report.Gate{Metric: clockFault, Unit: "count", Value: new(float64(backwards)), Limit: new(0.0),
		Result: report.Pass, Blames: harness, Stage: "clock"}
	if backwards > 0 {
		g.Result = report.Fail
		g.Detail = "that many messages arrived before they were sent, so the clocks of client and mock disagree"
	}
	return g
}

// nameStages narrows the blame of failed gates by what the others show.
func nameStages(gates []report.Gate, w workload, timelines []timeline) {
	slowReader := slices.ContainsFunc(gates, func(g report.Gate) bool {
		return g.Metric == report.MetricReadLag && g.Result == report.Fail && g.Value != nil
	})
	for i := range gates {
		g := &gates[i]
		if g.Result != report.Fail || g.Value == nil {
			continue
		}
		if g.Metric == report.MetricReadyToSend {
			g.Stage = slowestStage(timelines, w.DispatchDriftThreshold)
		}
		inbound := g.Metric == report.MetricResponseDelivery || g.Metric == report.MetricFirstChunkDelivery
		switch {
		// A late read gives waiting chunks the newest one's stamp, and hides a request's end from the scheduler.
		case slowReader && (inbound || g.Stage == stageScheduler):
			g.Stage = stageReader
		case isDelivery(*g) && w.Via != "":
			g.Stage += " through the gateway"
		}
	}
}

// isDelivery reports whether a gate is on the way between client and mock, where a gateway would stand.
func isDelivery(g report.Gate) bool {
	return g.Stage != stageReader && slices.ContainsFunc(formulas, func(f formula) bool { return f.name == g.Metric && f.paired && f.blames == harness })
}

// decide gives the verdict of the gates, and reports whether the host voided the run.
func decide(gates []report.Gate, w workload, hostTroubles []string) (d regress.Decision, void bool) {
	d.Gates = gates
	var lateMock, mocksOwn, harnessOwn, stalled, untimed bool
	for i, g := range gates {
		if g.Result != report.Fail {
			continue
		}
		gates[i].Reason = reason(g)
		d.Reasons = append(d.Reasons, gates[i].Reason)
		d.Advise(advice(g, w))
		ofMock := g.Value != nil && report.Define(g.Metric).Source == report.FromMock
		lateMock = lateMock || ofMock
		untimed = untimed || g.Metric == clockFault || g.Metric == unpaired && g.Stage != stageCutStreams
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
	case untimed: // a late mock explains neither a wrong clock nor a lost id
		d.Verdict = report.Fail
	case mocksOwn:
		d.Verdict = report.ServerAtCapacity
	case harnessOwn: // a stall does not void what it does not explain
		d.Verdict = report.Fail
	case lateMock:
		d.Verdict = report.ServerAtCapacity
		void = true
	case stalled:
		d.Verdict = report.Inconclusive
		void = true
	default:
		d.Verdict = report.Pass
		return d, false
	}
	d.Reasons = append(d.Reasons, hostTroubles...)
	return d, void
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
