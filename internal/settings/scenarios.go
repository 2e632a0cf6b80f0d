package settings

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/tarebench/tare/config"
)

const (
	maxScenarios    = 100
	maxScenarioName = 80 // characters
)

var (
	notInAScenario   = []string{"config", "output_dir", "scenario", "scenarios"}
	errScenariosForm = errors.New("want a map from names to settings, such as {chat: {serving.output_tokens: 200}}")
)

// Scenarios returns the settings of each scenario that is to run, with its name in Scenario and no Scenarios.
// Where there are none, that is g alone.
func Scenarios(g Gates) (all []Gates, err error) {
	if len(g.Scenarios) == 0 {
		return []Gates{g}, nil
	}
	chosen, err := chosenScenarios(g)
	for _, scenario := range chosen {
		laid, layErr := layOver(g, scenario)
		all, err = append(all, laid), errors.Join(err, layErr)
	}
	return all, err
}

func chosenScenarios(g Gates) ([]config.Scenario, error) {
	var names []string
	for _, scenario := range g.Scenarios {
		names = append(names, scenario.Name)
	}
	wanted, err := ChooseScenarios(g.Scenario, names)
	return slices.DeleteFunc(slices.Clone(g.Scenarios), func(s config.Scenario) bool { return !slices.Contains(wanted, s.Name) }), err
}

// ChooseScenarios returns those of some names that the setting scenario asks for: all if it is empty, or one, or a list.
func ChooseScenarios(asked string, names []string) (chosen []string, err error) {
	if asked == "" {
		return names, nil
	}
	wanted := []string{asked}
	if !slices.ContainsFunc(names, spelledLike(asked)) {
		wanted = splitList(asked)
	}
	for _, name := range wanted {
		i := slices.IndexFunc(names, spelledLike(name))
		if i < 0 {
			return nil, fmt.Errorf("scenario: there is none named %s: want one of %s", quote(name), strings.Join(names, ", "))
		}
		chosen = append(chosen, names[i])
	}
	return chosen, nil
}

// spelledLike takes names for the same if go test, or a file system that ignores case, would.
func spelledLike(name string) func(string) bool {
	return func(other string) bool {
		return strings.EqualFold(strings.ReplaceAll(name, " ", "_"), strings.ReplaceAll(other, " ", "_"))
	}
}

// layOver returns g with a scenario's settings. A map keeps the members that the scenario does not name.
func layOver(g Gates, scenario config.Scenario) (Gates, error) {
	g.Scenario, g.Scenarios = scenario.Name, nil
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(scenario.Settings)) {
		under, value := g, scenario.Settings[name]
		s, err := findForScenario(name)
		if s.tag.Get("path") == "true" {
			value = Path(strings.TrimSpace(value))
		}
		if _, setsBoth := scenario.Settings[distributionOver[name]]; !setsBoth && value != "" {
			clearDistribution(&g, name)
		}
		if err == nil {
			err = Set(&g, name, value)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("scenario %s: %w", quote(scenario.Name), err))
		} else if s.typ.Kind() == reflect.Map && s.in(&g).Len() > 0 {
			addMissing(s.in(&g), s.in(&under))
		}
	}
	return g, errors.Join(errs...)
}

func addMissing(to, from reflect.Value) {
	for key, value := range from.Seq2() {
		if !to.MapIndex(key).IsValid() {
			to.SetMapIndex(key, value)
		}
	}
}

func findForScenario(name string) (setting, error) {
	s, isOfTheGates := gatesSettings().find(name)
	_, isKnown := known().find(name)
	switch {
	case slices.Contains(notInAScenario, name):
		return s, fmt.Errorf("%s is of the whole run, and a scenario cannot set it", name)
	case isKnown && !isOfTheGates:
		return s, fmt.Errorf("%s is a setting of the preflight, which has no scenarios; did you mean %s?", name, gatesSettings().nearest(name))
	case !isKnown:
		return s, gatesSettings().unknown(name)
	}
	return s, nil
}

// checkScenarios judges the settings as each chosen scenario has them, since those beneath need not be whole.
func checkScenarios(g Gates) (errs []error) {
	if len(g.Scenarios) > maxScenarios {
		return []error{fmt.Errorf("scenarios: there are more than %d", maxScenarios)}
	}
	var names []string
	for _, scenario := range g.Scenarios {
		if err := checkScenarioName(scenario.Name); err != nil {
			return []error{fmt.Errorf("scenarios: %w", err)}
		}
		if slices.ContainsFunc(names, spelledLike(scenario.Name)) {
			errs = append(errs, fmt.Errorf("scenarios: %s is there twice, or differs from another only in case or spaces", quote(scenario.Name)))
		}
		names = append(names, scenario.Name)
	}
	chosen, err := Scenarios(g)
	if err != nil {
		return append(errs, err)
	}
	for _, laid := range chosen {
		for _, err := range checkTogether(laid) {
			errs = append(errs, fmt.Errorf("scenario %s: %w", quote(laid.Scenario), err))
		}
	}
	return errs
}

func checkScenarioName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("a name is empty")
	case utf8.RuneCountInString(name) > maxScenarioName:
		return fmt.Errorf("the name %s has over %d characters", quote(name), maxScenarioName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("the name %s has a character that cannot be printed", quote(name))
	}
	return nil
}

// parseScenarios reads them as a flag or a variable has them.
func parseScenarios(text string) ([]config.Scenario, error) {
	root, err := parseYAML(text)
	if err != nil {
		return nil, errScenariosForm
	}
	f := file{path: "line"}
	scenarios := f.scenarios(root)
	return scenarios, errors.Join(f.errs...)
}

// scenarios reads a map from names to settings, each of which is written as a file's own are.
func (f *file) scenarios(n *yaml.Node) (scenarios []config.Scenario) {
	list, err := entries(n)
	if resolve(n).Kind == yaml.SequenceNode {
		err = errorAt(n.Line, "scenarios: %v, and not a list", errScenariosForm)
	}
	if err != nil {
		f.fail(err)
	}
	for _, e := range list {
		if len(f.errs) >= maxProblems {
			break
		}
		if e.value.Kind != yaml.MappingNode && !isNull(e.value) {
			f.fail(errorAt(e.line, "the scenario %s: %v", quoteName(e.key), errScenariosForm))
			continue
		}
		own := file{path: f.path, isScenario: true, lines: map[string]int{}}
		own.group("", e.value)
		f.errs = append(f.errs, own.errs...)
		scenario := config.Scenario{Name: strings.TrimSpace(e.key), Settings: map[string]string{}}
		for _, g := range byVar(own.given) {
			s, err := findForScenario(g.name)
			if err == nil {
				_, err = s.parse(g.text)
			}
			if err != nil {
				f.errs = append(f.errs, fmt.Errorf("%s: %w", g.place, err))
			}
			scenario.Settings[g.name] = g.text
		}
		scenarios = append(scenarios, scenario)
	}
	return scenarios
}

// formatScenarios returns a JSON map that keeps their order.
func formatScenarios(scenarios []config.Scenario) string {
	var members []string
	for _, scenario := range scenarios {
		members = append(members, marshal(scenario.Name)+": "+marshal(scenario.Settings))
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// yieldToLater takes out of scenarios what a stronger source than theirs sets, as a flag wins over a file. It returns a warning for each.
func yieldToLater(scenarios []config.Scenario, source Source, all []given) (warnings []string) {
	for _, g := range all {
		var names []string
		for _, scenario := range scenarios {
			before := len(scenario.Settings)
			maps.DeleteFunc(scenario.Settings, func(name, _ string) bool {
				isItsOtherForm := g.text != "" && (name == distributionOver[g.name] || distributionOver[name] == g.name)
				return g.source > source && (name == g.name || isItsOtherForm)
			})
			if len(scenario.Settings) < before {
				names = append(names, scenario.Name)
			}
		}
		if names != nil {
			warnings = append(warnings, fmt.Sprintf("%s takes the place of what these scenarios set: %s", g.place, strings.Join(names, ", ")))
		}
	}
	return warnings
}
