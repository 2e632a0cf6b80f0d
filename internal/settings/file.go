package settings

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/shell"
	"github.com/tarebench/tare/internal/textfile"
)

const (
	maxFileBytes = 1 << 20
	maxProblems  = 20 // past so many, it is not a settings file at all
)

// readFile returns what a settings file gives, and all that is wrong with its
// shape and names.
func readFile(path string) ([]given, []error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, []error{fmt.Errorf("config: %w", err)}
	}
	return parseFile(escape.Line(path), text)
}

func parseFile(path, text string) ([]given, []error) {
	f := file{path: path, lines: map[string]int{}}
	if root, err := parseYAML(text); err != nil {
		f.fail(err)
	} else {
		f.group("", root)
	}
	return append(f.implied, f.given...), f.errs
}

// A file gathers the settings of one YAML document.
type file struct {
	path    string
	given   []given
	implied []given        // by Veeksha's checks; a setting given by name wins
	lines   map[string]int // where each name was given
	errs    []error

	isScenario bool // it is only that part of one
}

func (f *file) at(line int) string { return fmt.Sprintf("%s:%d", f.path, line) }

func (f *file) fail(err error) {
	if le, ok := errors.AsType[*lineError](err); ok {
		f.errs = append(f.errs, fmt.Errorf("%s: %s", f.at(le.line), le.msg))
	} else {
		f.errs = append(f.errs, fmt.Errorf("%s: %w", f.path, err))
	}
}

func (f *file) group(prefix string, n *yaml.Node) {
	list, err := entries(n)
	if err != nil {
		f.fail(err)
	}
	for _, e := range list {
		if len(f.errs) >= maxProblems {
			return
		}
		if err := f.entry(normalName(dotted(prefix, strings.TrimSpace(e.key))), e); err != nil {
			f.fail(err)
		}
	}
}

func normalName(key string) string {
	if strings.HasPrefix(strings.TrimSpace(key), VarPrefix) {
		return shell.Name(key)
	}
	return strings.ReplaceAll(strings.TrimSpace(key), "-", "_")
}

func isGroup(name string) bool {
	return name == veekshaGroup || name == varsName || slices.ContainsFunc(known(), func(s setting) bool { return strings.HasPrefix(s.name, name+".") })
}

func (f *file) entry(name string, e entry) error {
	if isGroup(name) && (name != varsName || e.value.Kind != yaml.ScalarNode || isNull(e.value)) {
		if e.value.Kind != yaml.MappingNode && !isNull(e.value) {
			return errorAt(e.line, `%s is a group: indent its settings under it, as "name: value" lines`, name)
		}
		f.group(name, e.value)
		return nil
	}
	if ours, ok := veekshaNames[name]; ok {
		name = ours
	}
	if first, ok := f.lines[name]; ok {
		return errorAt(e.line, "%s is given twice, first on line %d", quoteName(name), first)
	}
	f.lines[name] = e.line

	s, ok := known().find(name)
	switch {
	case name == "config":
		return errorAt(e.line, "config: one settings file cannot name another")
	case name == "scenarios":
		before := len(f.errs)
		if scenarios := f.scenarios(e.value); len(f.errs) == before {
			f.given = append(f.given, given{name, formatScenarios(scenarios), FromFile, f.at(e.line)})
		}
		return nil
	case name == "scenario" && e.value.Kind == yaml.MappingNode:
		return errorAt(e.line, "scenario is the name of one; a map of them is scenarios")
	case name == veekshaChecks:
		return f.checks(e)
	case slices.Contains(veekshaIgnored, name):
		return nil
	case !ok && f.isScenario && e.value.Kind != yaml.MappingNode:
		return errorAt(e.line, "%v", gatesSettings().unknown(name))
	case !ok:
		return errorAt(e.line, "%v", unknownKey(name, e.value))
	}
	text, err := s.flatten(e.value)
	if err != nil {
		return err
	}
	f.given = append(f.given, given{name, text, FromFile, f.at(e.line)})
	return nil
}

// unknownKey suggests among all that a file may hold: groups and Veeksha's
// names too.
func unknownKey(name string, value *yaml.Node) error {
	var groups definition
	names := slices.Concat(known(), veekshaDefinition())
	for _, s := range names {
		if i := strings.LastIndex(s.name, "."); i > 0 {
			groups = append(groups, setting{name: s.name[:i]})
		}
	}
	if value.Kind == yaml.MappingNode {
		names = slices.Concat(groups, definition{{name: "headers"}, {name: "extra_body"}, {name: "limits"}, {name: "sweep"}, {name: "scenarios"}, {name: varsName}})
	}
	return names.unknown(name)
}

// flatten writes a YAML value as the text that a flag would take.
func (s setting) flatten(n *yaml.Node) (string, error) {
	isHeaders := s.typ == reflect.TypeFor[http.Header]()
	texts, flat := scalars(n)
	switch {
	case n.Kind == yaml.ScalarNode:
		return strings.Join(texts, ""), nil
	case flat && s.typ.Kind() == reflect.Slice:
		return "[" + strings.Join(texts, ",") + "]", nil
	case flat && s.tag.Get("list") != "":
		return strings.Join(texts, ","), nil
	case s.name == "serving.models":
		return flattenMix(n)
	case flat && isHeaders:
		return strings.Join(texts, "\n"), nil
	case flat && s.name == "sweep":
		return strings.Join(texts, ";"), nil
	case isHeaders:
		return flattenHeaders(n)
	case s.name == "sweep":
		return flattenSweep("", n)
	case s.isMap():
		return toJSON(n)
	case s.typ.Kind() == reflect.Slice:
		return "", errorAt(n.Line, "%s: want a list of numbers", s.name)
	}
	return "", errorAt(n.Line, "%s: want one value, not a list or a map; to try several, use sweep", s.name)
}

// flattenHeaders takes a map, or a list of maps, and keeps every value as
// written: a token such as 007 is not a number.
func flattenHeaders(n *yaml.Node) (string, error) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	h := map[string][]string{}
	for _, item := range items {
		list, err := entries(item)
		if err != nil {
			return "", err
		}
		for _, e := range list {
			values, ok := headerValues(e.value)
			if !ok || len(values) == 0 {
				return "", errorAt(e.line, "headers: %v", errHeaderForm)
			}
			h[e.key] = append(h[e.key], values...)
		}
	}
	return marshal(h), nil
}

// flattenMix takes a map of names to weights, or a list of such.
func flattenMix(n *yaml.Node) (string, error) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	var mix []string
	for _, item := range items {
		list, err := entries(item)
		if err != nil {
			return "", err
		}
		for _, e := range list {
			mix = append(mix, strings.TrimSuffix(e.key+":"+e.value.Value, ":"))
		}
	}
	return strings.Join(mix, ","), nil
}

func flattenSweep(prefix string, n *yaml.Node) (string, error) {
	list, err := entries(n)
	if err != nil {
		return "", err
	}
	var axes []string
	for _, e := range list {
		name := normalName(dotted(prefix, strings.TrimSpace(e.key)))
		if e.value.Kind == yaml.MappingNode && isGroup(name) {
			inner, err := flattenSweep(name, e.value)
			if err != nil {
				return "", err
			}
			axes = append(axes, inner)
			continue
		}
		if _, ok := known().find(name); !ok {
			return "", errorAt(e.line, "sweep: %v", known().unknown(name))
		}
		values, ok := scalars(e.value)
		if !ok {
			return "", errorAt(e.line, "sweep: %s wants a list of values", name)
		}
		if strings.HasPrefix(name, VarPrefix) {
			for i, value := range values {
				values[i] = strconv.Quote(value)
			}
		}
		axes = append(axes, name+"="+strings.Join(values, ","))
	}
	return strings.Join(axes, ";"), nil
}
