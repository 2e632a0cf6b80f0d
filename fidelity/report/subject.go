package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/escape"
)

// comparedWith returns the revision of what r was held to: its reference, or its baseline. It is empty if that is not known.
func (r *Report) comparedWith() string {
	return cmp.Or(r.decider().ReferenceCommit, r.baselineRevision())
}

// IsSlower reports whether r failed for the server's speed, and not for failed requests or a run that could not be made.
func (r *Report) IsSlower() bool {
	return r.Verdict == Fail && !r.Aborted && !r.Check.Traits().OfHarness && slices.ContainsFunc(r.decider().Gates, func(g Gate) bool {
		metric := g.key().Metric
		isOfSpeed := Define(metric).Unit != "fraction" || g.isOfRareWaits()
		if strings.HasSuffix(metric, GateCachedTokens) {
			isOfSpeed = metric == GateCachedTokens && r.Subtest == "warm" // the candidate's cache has died
		}
		return g.Result == Fail && g.Value != nil && isOfSpeed
	})
}

// decider returns the report whose gates gave r its verdict.
func (r *Report) decider() *Report { return cmp.Or(r.SettledBy, r) }

// textVersion opens the input of a workload's key, and tells a reader nothing.
var textVersion = regexp.MustCompile(`^(built-in|varied) \d+(, )?`)

var endsInAWeight = regexp.MustCompile(`\d:[\d.]+$`)

// Work describes the workload of r in a few words, such as "chat, 128 tokens in, 128 out, 8 at once".
func (r *Report) Work() string {
	w := r.Workload
	var parts []string
	add := func(before, value, after string) {
		if value != "" && value != "0" {
			parts = append(parts, before+value+after)
		}
	}
	add("scenario ", r.Scenario, "")
	add("", w["pathway"], "")
	if lengths := w["prompt_lengths"]; lengths != "" {
		add(r.Subtest+" prompts of ", strings.ReplaceAll(lengths, ",", "/"), " tokens, one at a time")
	}
	input := textVersion.ReplaceAllString(w["input"], "")
	if strings.HasSuffix(input, "tokens") || strings.HasSuffix(input, ")") || endsInAWeight.MatchString(input) {
		input += " in"
	}
	add("", input, "")
	add("", cmp.Or(w["output_lengths"], w["output_tokens"]), " out")
	add("", cmp.Or(w["session_turns"], w["turns"]), " turns")
	add("prefixes: ", w["prefix"], "")
	add("", w["rate"], "")
	add("", w["concurrency"], " at once")
	add("search ", w["search"], "")
	add("", w["images"], "")
	add("", w["answers"], " answers")
	add("", w["cancel"], "")
	add("models ", w["models"], "")
	add("model ", w["model"], "")
	add("", w["server.vars"], "")
	return strings.TrimSpace(strings.Join(parts, ", "))
}

// workWithDigest differs for any two workloads, whatever the words leave out.
func (r *Report) workWithDigest() string {
	return fmt.Sprintf("%s (%.3x)", escape.Bounded(cmp.Or(r.Work(), "unknown")), sha256.Sum256(fmt.Append(nil, r.Workload)))
}
