package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/config"
)

// checkWorkload refuses the settings under load that contradict each other, or that would have no effect.
func checkWorkload(s config.Serving, search config.Search) (errs []error) {
	set := map[string]bool{
		"prompts_file": s.PromptsFile != "", "requests_file": s.RequestsFile != "", "trace_file": s.TraceFile != "",
		"input_lengths": s.InputLengths != "", "output_lengths": s.OutputLengths != "", "prefix_tokens": s.PrefixTokens > 0,
		"prefixes": s.Prefixes > 1, "turns": s.Turns > 1, "think_s": s.Think > 0, "rate": s.Rate > 0, "rampup_s": s.Rampup > 0,
		"session_turns": s.SessionTurns != "", "think_times": s.ThinkTimes != "",
		"burstiness": s.Burstiness != 1, "trace_speed": s.TraceSpeed != 1, "max_input_tokens": s.MaxInputTokens > 0,
		"columns": s.Columns != config.Columns{}, "time_unit": s.TimeUnit != "", "block_tokens": s.BlockTokens > 0, "models": HasRecordedModels(s),
		"images": s.Images > 0, "max_think_s": s.MaxThink != time.Minute && s.MaxThink != 0,
	}
	excludes := func(name, why string, others ...string) {
		for _, other := range others {
			if set[name] && set[other] {
				errs = append(errs, fmt.Errorf("serving.%s and serving.%s are both set, but %s: unset one", name, other, why))
			}
		}
	}
	needs := func(name string, anyOf ...string) {
		if set[name] && !slices.ContainsFunc(anyOf, func(other string) bool { return set[other] }) {
			errs = append(errs, fmt.Errorf("serving.%s has no effect without serving.%s", name, strings.Join(anyOf, " or serving.")))
		}
	}
	excludes("trace_file", "a trace has its own requests", "requests_file", "prompts_file", "input_lengths", "output_lengths", "prefix_tokens", "turns", "session_turns")
	excludes("trace_file", "a trace has its own pauses, which serving.trace_speed scales", "think_s", "think_times")
	excludes("requests_file", "that file has its own requests", "prompts_file", "input_lengths", "prefix_tokens", "turns", "session_turns")
	excludes("prompts_file", "the prompts have their own lengths", "input_lengths")
	excludes("session_turns", "each gives the turns of a session", "turns")
	excludes("think_times", "each gives the pause after an answer", "think_s")
	needs("prefixes", "prefix_tokens")
	if search.By != "rate" {
		needs("burstiness", "rate")
	}
	needs("trace_speed", "trace_file", "requests_file")
	needs("max_input_tokens", "trace_file", "requests_file", "input_lengths", "turns", "session_turns")
	excludes("prompts_file", "the prompts have their own lengths", "max_input_tokens")
	if set["max_input_tokens"] && s.PrefixTokens >= s.MaxInputTokens {
		errs = append(errs, errors.New("serving.prefix_tokens leaves no room for a prompt within serving.max_input_tokens"))
	}
	needs("columns", "trace_file", "requests_file", "prompts_file")
	needs("time_unit", "trace_file", "requests_file")
	needs("block_tokens", "trace_file")
	needs("models", "requests_file", "trace_file")
	needs("max_think_s", "trace_file")
	excludes("requests_file", "that file has its own requests", "images")
	if err := checkImages("serving", s.Images, s.ImageSize); err != nil {
		errs = append(errs, err)
	}
	if err := checkColumns(s); err != nil {
		errs = append(errs, err)
	}
	if set["burstiness"] && s.Arrival == "constant" {
		errs = append(errs, errors.New("serving.burstiness is set, but serving.arrival is constant: set it to gamma"))
	}
	if search.Max > 0 && search.Min > search.Max {
		errs = append(errs, fmt.Errorf("search.min, %g, is above search.max, %g", search.Min, search.Max))
	}
	if search.By == "concurrency" && (search.Min != math.Trunc(search.Min) || search.Max != math.Trunc(search.Max)) {
		errs = append(errs, errors.New("search.min and search.max must be whole numbers in a search by concurrency"))
	}
	return errs
}

// distributionOver names, for a setting with one value, the distribution that takes its place where both are set. A later
// layer of settings that gives the one value clears an earlier layer's distribution.
var distributionOver = map[string]string{
	"serving.input_tokens": "serving.input_lengths", "serving.output_tokens": "serving.output_lengths",
	"serving.turns": "serving.session_turns", "serving.think_s": "serving.think_times",
}

func clearDistribution[C Config](c *C, over string) {
	if name, has := distributionOver[over]; has {
		_ = Set(c, name, "") // a default is never wrong
	}
}
