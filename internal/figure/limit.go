package figure

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/escape"
)

// A Limit says how much worse a figure may get: by Pct percent or by Amount of its own unit, whichever is more.
type Limit struct{ Pct, Amount float64 }

// Limits holds the limits of single figures. A key with no group or no statistic stands for all of them.
type Limits map[Key]Limit

// Find returns the limit that names a figure most closely. The fastest sample goes by the median's.
func (l Limits) Find(key Key) (Limit, bool) {
	if key.Stat == "min" {
		key.Stat = "p50"
	}
	for _, k := range []Key{key, {Metric: key.Metric, Group: key.Group}, {Metric: key.Metric, Stat: key.Stat}, {Metric: key.Metric}} {
		if limit, found := l[k]; found {
			return limit, true
		}
	}
	return Limit{}, false
}

// Gated holds each figure that a gate holds to a limit, with its statistics.
var Gated = map[string][]string{
	"ttft_ms": {"p50", "p90", "p99"}, "response_ms": {"p50", "p90"}, "tpot_ms": {"p50", "p90"}, "itl_ms": {"p50", "p90"}, "e2e_ms": {"p50", "p90", "p99"},
	"slot_release_ms": {"p50"}, "output_tokens_per_s": nil, "requests_per_s": nil, "slow_fraction": nil, "long_gap_fraction": nil,
	"max_rate_per_s": nil, "max_concurrency": nil, "max_trace_speed": nil,
}

// ParseLimits reads limits as a user writes them, such as "3%" for "tpot_ms.p50". It returns the sound ones, and names the others.
func ParseLimits(written map[string]string) (Limits, error) {
	limits := Limits{}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(written)) {
		key, keyErr := parseGated(name)
		limit, err := parseLimit(written[name], key)
		if _, twice := limits[key]; twice {
			err = errors.New("that figure is named twice")
		}
		if keyErr != nil {
			err = keyErr
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", quote(name), err))
			continue
		}
		limits[key] = limit
	}
	return limits, errors.Join(errs...)
}

func quote(text string) string { return `"` + escape.Line(escape.Cut(text, 80)) + `"` }

// ByName holds the metrics that each model, and each value of a header, has of its own. A model's are gated at their median.
var ByName = []string{"ttft_ms", "tpot_ms", "e2e_ms"}

// ofAModel leaves the dots and the capitals of a model's name alone.
var ofAModel = regexp.MustCompile(`(?i)^(\w+)/model=(.+?)(?:[. ](p\d\d|median))?$`)

// parseGated takes a dot or a space before the statistic.
func parseGated(name string) (Key, error) {
	if parts := ofAModel.FindStringSubmatch(strings.TrimSpace(name)); parts != nil {
		key := Key{Metric: strings.ToLower(parts[1]), Group: OfModel(parts[2]), Stat: strings.Replace(strings.ToLower(parts[3]), "median", "p50", 1)}
		if !slices.Contains(ByName, key.Metric) || key.Stat != "" && key.Stat != "p50" {
			return key, fmt.Errorf("the gates of one model are on the p50 of %s", strings.Join(ByName, ", "))
		}
		return key, nil
	}
	key := Parse(strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(name), ".", " ")), " "))
	key.Stat = strings.Replace(key.Stat, "median", "p50", 1)
	stats, gated := Gated[key.Metric]
	switch {
	case !gated:
		return key, fmt.Errorf("no gate has that figure; they have %s", strings.Join(slices.Sorted(maps.Keys(Gated)), ", "))
	case key.Stat != "" && stats == nil:
		return key, fmt.Errorf("%s has no percentiles", key.Metric)
	case key.Stat != "" && !slices.Contains(stats, key.Stat):
		return key, fmt.Errorf("the gates on %s are at %s", key.Metric, strings.Join(stats, ", "))
	case key.Group != Group{} && (key.Metric != "ttft_ms" || key.Group.By != ByLength || key.Group.Number() <= 0):
		return key, errors.New("only ttft_ms has gates for a part of the requests, by prompt length, as in ttft_ms/256.p50; a model's are as in ttft_ms/model=lora-a.p50")
	}
	return key, nil
}

var amountAndUnit = regexp.MustCompile(`^\+?(\d{1,9}\.?\d*|\.\d+) *(%|ms|s)$`)

func parseLimit(text string, key Key) (Limit, error) {
	isTime := strings.HasSuffix(key.Metric, "_ms")
	parts := amountAndUnit.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	switch {
	case parts == nil && isTime:
		return Limit{}, fmt.Errorf("%s is not a limit: write a percentage such as 2.5%%, or a time such as 20ms", quote(text))
	case parts == nil || !isTime && parts[2] != "%":
		return Limit{}, fmt.Errorf("%s is not a limit for it: write how much worse it may get as a percentage, such as 2.5%%", quote(text))
	}
	amount, _ := strconv.ParseFloat(parts[1], 64) // the pattern allows only numbers
	switch {
	case parts[2] == "s":
		return Limit{Amount: 1000 * amount}, nil
	case parts[2] == "ms":
		return Limit{Amount: amount}, nil
	case !isTime && amount > 100:
		return Limit{}, fmt.Errorf("%s is over 100%%", quote(text))
	}
	return Limit{Pct: amount}, nil
}
