package compare

import (
	"slices"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
)

// An ending says what a run shows of the server's health.
type ending int

const (
	excused      ending = iota // nothing: it was interrupted, or its key was refused
	unmade                     // little: its time, its settings, its host or its reference ended it, which the server may have had a part in
	sound                      // it was whole
	lostRequests               // it was whole, but the server failed some of it
	broken                     // it gave no figures, because of the server
)

// fewFailures is the share of its requests that a run may lose, if its own gate allows that.
const fewFailures = 0.01

// blamesServer reports whether a request that failed for this cause counts against the server.
func blamesServer(cause string) bool {
	return !slices.Contains([]string{clients.CauseInterrupted, "http 401", "http 403", "http 407"}, cause)
}

func endingOf(r *report.Report) ending {
	switch traits := r.Check.Traits(); {
	case r.AbortCause == report.AbortInterrupted:
		return excused
	case r.AbortCause == report.AbortServerExited, r.AbortCause == report.AbortServerFailed, r.AbortCause == report.AbortNotStopped:
		return broken
	case r.Aborted:
		return unmade
	case len(figures(r)) == 0 && r.Requests.Scheduled > 0:
		return broken
	case len(figures(r)) == 0:
		return excused
	case traits.OfHarness, traits.FindsLoad:
		return sound // their failed requests are a refusal, or the end of a search
	}
	failed := 0
	for _, f := range r.Requests.Failures {
		if blamesServer(f.Cause) && !f.OnReference {
			failed += f.Count
		}
	}
	switch {
	case failed == 0 && r.Requests.OK == 0:
		return excused
	case r.Requests.OK == 0:
		return broken
	case failed == 0:
		return sound
	case float64(failed) <= fewFailures*float64(r.Requests.Scheduled) && gateOf(r, column{metric: report.TotalFailedFraction}).Result != report.Fail:
		return sound
	}
	return lostRequests
}

func firstReason(r *report.Report) string {
	if len(r.Reasons) == 0 {
		return ""
	}
	return r.Reasons[0]
}
