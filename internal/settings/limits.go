package settings

import (
	"encoding/json"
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
	// A model's name may have either sign too, and ends at the last.
	pairSeparator = regexp.MustCompile(`(/model=[^,{}]*[^,{}\s])?\s*[=:]\s*`)
)

// parseTypedMap reads a map as it is typed in a flag, where its braces may be left out.
func parseTypedMap(text string) (*yaml.Node, error) {
	if json.Valid([]byte(text)) {
		return parseYAML(text)
	}
	if !strings.HasPrefix(text, "{") {
		text = "{" + strings.NewReplacer(";", ",", "\n", ",").Replace(text) + "}"
	}
	return parseYAML(pairSeparator.ReplaceAllString(text, "$1: "))
}

// parseLimits reads a map in which a figure may have a map of its percentiles.
func parseLimits(text string) (map[string]string, error) {
	root, err := parseTypedMap(text)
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

func formatMap(m map[string]string) string {
	if len(m) == 0 {
		return ""
	}
	return marshal(m)
}

// checkLimitGroups refuses a limit at a prompt length, or for a model, that no gate measures.
func checkLimitGroups(c Gates) (errs []error) {
	limits, _ := figure.ParseLimits(c.Limits) // its errors are those of the setting alone
	for _, key := range slices.SortedFunc(maps.Keys(limits), func(a, b figure.Key) int { return strings.Compare(a.String(), b.String()) }) {
		if n := key.Group.Number(); n > 0 && n != c.Long.MinPromptTokens && !slices.Contains(c.TTFT.PromptLengths, n) {
			errs = append(errs, fmt.Errorf("limits: %v is of a length that is not in ttft.prompt_lengths, and so would hold for nothing", key))
		}
		isInMix := slices.ContainsFunc(ModelMix(c.Serving), func(m ModelShare) bool { return figure.OfModel(m.Name) == key.Group })
		if key.Group.By == figure.ByModel && !isInMix && !HasRecordedModels(c.Serving) {
			errs = append(errs, fmt.Errorf("limits: %s is of a model that is not in serving.models, and so would hold for nothing", quote(key.String())))
		}
	}
	return errs
}
