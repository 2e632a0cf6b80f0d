package settings

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tarebench/tare/internal/figure"
)

var (
	errLimitsForm = errors.New("want a map from figures to limits, such as {tpot_ms.p50: 3%, ttft_ms.p50: 20ms}")

	// A flag is often typed as tpot_ms.p50=3%, or without the space that YAML wants.
	limitSeparator = regexp.MustCompile(`\s*[=:]\s*`)
)

// parseLimits reads a map, whose braces may be left out. A figure may have a map of its percentiles.
func parseLimits(text string) (map[string]string, error) {
	if !strings.HasPrefix(text, "{") {
		text = "{" + strings.NewReplacer(";", ",", "\n", ",").Replace(text) + "}"
	}
	root, err := parseYAML(limitSeparator.ReplaceAllString(text, ": "))
	if err != nil {
		return nil, errLimitsForm
	}
	limits := map[string]string{}
	return limits, addLimits(limits, "", root)
}

func addLimits(to map[string]string, metric string, n *yaml.Node) error {
	list, err := entries(n)
	if err != nil {
		return err
	}
	for _, e := range list {
		name := dotted(metric, e.key)
		_, twice := to[name]
		switch {
		case twice:
			err = fmt.Errorf("%s is named twice", quote(name))
		case e.value.Kind == yaml.ScalarNode && !isNull(e.value):
			to[name] = e.value.Value
		case e.value.Kind == yaml.MappingNode && metric == "":
			err = addLimits(to, name, e.value)
		default:
			err = fmt.Errorf("%s has no limit: %w, with a point in a decimal", quote(name), errLimitsForm)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func formatLimits(limits map[string]string) string {
	if len(limits) == 0 {
		return ""
	}
	return marshal(limits)
}

// checkLimitLengths refuses a limit at a prompt length that no gate measures.
func checkLimitLengths(c Gates) (errs []error) {
	limits, _ := figure.ParseLimits(c.Limits) // its errors are those of the setting alone
	for _, key := range slices.SortedFunc(maps.Keys(limits), func(a, b figure.Key) int { return strings.Compare(a.String(), b.String()) }) {
		if n := key.Group.Number(); n > 0 && n != c.Long.MinPromptTokens && !slices.Contains(c.TTFT.PromptLengths, n) {
			errs = append(errs, fmt.Errorf("limits: %v is of a length that is not in ttft.prompt_lengths, and so would hold for nothing", key))
		}
	}
	return errs
}
