package compare

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
)

// An ending says what a run shows of the server's health.
type ending int

const (
	excused      ending = iota // nothing: it was stopped, or its settings or its own host were at fault
	sound                      // it was whole
	lostRequests               // it was whole, but the server failed some of it
	broken                     // it gave no figures, because of the server
)

// fewFailures is the share of its requests that a run may lose, if its own gate allows that.
const fewFailures = 0.01

// A report has only words for why it was aborted, and a failed warm-up is in none of its counts.
var (
	// causeInReason finds the cause of the first failed request in a reason. The server's own words follow it.
	causeInReason = regexp.MustCompile(`(?:request failed|GET \S+): (http \d{3}|[a-z ]+): `)

	timeLimit    = regexp.MustCompile(`is about to end the run|this run needs about|timeout: context deadline exceeded`)
	stopped      = regexp.MustCompile(`interrupted|context canceled|context deadline exceeded`)
	wrongAddress = regexp.MustCompile(`x509:|tls:|no such host|/models: http 40[45]`)
	cutPrompt    = regexp.MustCompile(`cuts the prompt short`)
)

// blamesServer reports whether a request that failed for this cause counts against the server.
func blamesServer(cause string) bool {
	return !slices.Contains([]string{clients.CauseInterrupted, "http 401", "http 403", "http 407"}, cause)
}

func endingOf(r *report.Report) ending {
	if r.Aborted || len(figures(r)) == 0 {
		return abortedEnding(r)
	}
	if r.Check == report.Preflight || r.Check == report.Capacity || r.Check == report.Search {
		return sound // their failed requests are a refusal, or the end of a search
	}
	failed := 0
	for _, f := range r.Requests.Failures {
		if blamesServer(f.Cause) {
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
	case float64(failed) <= fewFailures*float64(r.Requests.Scheduled) && gateOf(r, figure{metric: report.TotalFailedFraction}).Result != report.Fail:
		return sound
	}
	return lostRequests
}

func abortedEnding(r *report.Report) ending {
	reason := firstReason(r)
	cause := causeInReason.FindStringSubmatch(reason)
	switch {
	case cause != nil && cause[1] == clients.CauseTimeout && timeLimit.MatchString(reason):
		return excused
	case cause != nil && r.Workload["model"] == "" && wrongAddress.MatchString(reason): // it found no model, so it never got in
		return excused
	case cause != nil && blamesServer(cause[1]):
		return broken
	case cause != nil, strings.HasPrefix(reason, "host: "), stopped.MatchString(reason), timeLimit.MatchString(reason):
		return excused
	case r.Requests.Scheduled > 0, cutPrompt.MatchString(reason):
		return broken
	}
	return excused
}

func firstReason(r *report.Report) string {
	if len(r.Reasons) == 0 {
		return ""
	}
	return r.Reasons[0]
}
