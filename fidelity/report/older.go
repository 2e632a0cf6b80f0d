package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Older reports have some facts only in words. This is the one place that reads those.

// addNewerFields gives a report from a release without them its Subtest, Sweep, Stage and AbortCause, each Gate its Reason, and each Failure its side.
func (r *Report) addNewerFields() {
	parts := strings.Split(r.Name, "/")
	if r.Subtest == "" {
		r.Subtest = subtestIn(parts, r)
	}
	if r.Sweep == nil {
		r.Sweep = sweepIn(parts, r.Settings)
	}
	for i, f := range r.Requests.Failures {
		r.Requests.Failures[i].OnReference = strings.HasSuffix(f.Cause, ", on the reference")
	}
	for i, g := range r.Gates {
		if g.Metric == TotalMaxRatePerS && r.Workload["turns"] != "" {
			r.Gates[i].Unit = sessionsUnit
		}
		if r.hasReference() && g.Band != nil && g.LowPct == nil { // the band of a ratio is its interval
			r.Gates[i].LowPct, r.Gates[i].HighPct = Figure(100*(g.Band.Low-1)), Figure(100*(g.Band.High-1))
		}
	}
	if len(r.Reasons) == 0 {
		return
	}
	for i, g := range r.Gates {
		isAbout := func(reason string) bool { return strings.Contains(reason, g.Label()+" is ") }
		if at := slices.IndexFunc(r.Reasons, isAbout); at >= 0 && g.Reason == "" && g.Result != Pass {
			r.Gates[i].Reason = r.Reasons[at]
		}
	}
	opening, _, _ := strings.Cut(r.Reasons[0], ": ")
	if r.Stage == "" && slices.Contains([]string{StageOverhead, StagePrefill, StageDecode, StageQueue, StageCache}, opening) {
		r.Stage = opening
	}
	if r.Aborted && r.AbortCause == "" {
		r.AbortCause = abortCauseIn(r.Reasons[0], r.Requests.Scheduled > 0)
	}
}

func subtestIn(parts []string, r *Report) string {
	for _, name := range []string{"cold", "warm", r.Workload["pathway"]} {
		if slices.Contains(parts[1:], name) && !r.Check.Traits().UnderLoad {
			return name
		}
	}
	return ""
}

// sweepIn takes each part of a name that gives a value: to one of the run's settings, or in a user's own subtests.
func sweepIn(parts []string, settings map[string]string) (sweep []Swept) {
	for _, part := range parts {
		if name, value, assigns := strings.Cut(part, "="); assigns {
			sweep = append(sweep, Swept{name, cmp.Or(settings[name], value)})
		}
	}
	return sweep
}

// abortWords tells the cause of an abort from its first reason. The first row that matches counts. A
// reason may end in a server's own words, so a row matches only tare's, which come before them.
var abortWords = []struct {
	words *regexp.Regexp
	cause AbortCause
}{
	{regexp.MustCompile(`^the server of server.against_command ended `), AbortReference},
	{regexp.MustCompile(`^the server of \S+ ended `), AbortServerExited},
	{regexp.MustCompile(`^interrupted|^context canceled`), AbortInterrupted},
	{regexp.MustCompile(`^(a baseline takes \d+ rounds: )?this run needs about|^[^:]* is about to end the run|^context deadline exceeded`), AbortTimeLimit},
	{regexp.MustCompile(`^(on \S+: )?host: `), AbortHost},
}

// failedRequest finds the cause of the first failed request in a reason, and what follows it.
var failedRequest = regexp.MustCompile(`(request failed|GET \S+): (http \d{3}|[a-z ]+): (.*)`)

var (
	timeLimit    = regexp.MustCompile(`^(context deadline exceeded|[^:]* is about to end the run)`)
	wrongAddress = regexp.MustCompile(`x509:|tls:|no such host`)
)

func abortCauseIn(reason string, measured bool) AbortCause {
	for _, row := range abortWords {
		if row.words.MatchString(reason) {
			return row.cause
		}
	}
	if m := failedRequest.FindStringSubmatch(reason); m != nil {
		return requestCause(m[1] != "request failed", m[2], m[3])
	}
	switch {
	case strings.HasSuffix(reason, "context canceled"), strings.Contains(reason, "interrupted by the signal"):
		return AbortInterrupted
	case strings.Contains(reason, "is about to end the run"), strings.HasSuffix(reason, "context deadline exceeded"):
		return AbortTimeLimit
	case measured, strings.Contains(reason, "cuts the prompt short"):
		return AbortServerFailed
	}
	return AbortSetup
}

func requestCause(listsModels bool, cause, text string) AbortCause {
	switch {
	case cause == "interrupted":
		return AbortInterrupted
	case cause == "timeout" && timeLimit.MatchString(text):
		return AbortTimeLimit
	case slices.Contains([]string{"http 401", "http 403", "http 407"}, cause):
		return AbortSetup
	case listsModels && (cause == "http 404" || cause == "http 405" || wrongAddress.MatchString(text)):
		return AbortSetup
	}
	return AbortServerFailed
}
