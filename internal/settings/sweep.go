package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/secret"
)

// maxVariants is far more runs than fit in a day; a larger sweep is a mistake.
const maxVariants = 1000

// A Variant is one combination of a sweep.
type Variant[C Config] struct {
	Name   string           // such as concurrency=200/text.server_tpoc_ms=10
	Swept  []remark.Setting // the same, as values
	Config C                // with no sweep of its own; it shares its maps and lists with the others
}

// An axis is one swept setting, with its values in their usual spelling.
type axis struct {
	name   string
	values []string
}

// Sweep returns every combination of the values in c.Sweep, with the last
// setting changing fastest. Settings that only the other Config has are left
// out, and with none left the result is nil.
func Sweep[C Config](c C) ([]Variant[C], error) {
	spec, _ := definitionOf[C]().find("sweep")
	axes, err := parseSweep(spec.in(&c).String())
	if err != nil {
		return nil, fmt.Errorf("sweep: %w", err)
	}
	spec.in(&c).SetString("")

	variants := []Variant[C]{{Config: c}}
	for _, a := range axes {
		s, ok := definitionOf[C]().find(a.name)
		if !ok {
			continue
		}
		var next []Variant[C]
		for _, before := range variants {
			for _, value := range a.values {
				v := before
				v.Name = strings.TrimPrefix(before.Name+"/"+a.name+"="+value, "/")
				v.Swept = append(slices.Clip(before.Swept), remark.Setting{Name: a.name, Value: value})
				if s.tag.Get("path") == "true" {
					value = Path(value)
				}
				if err := Set(&v.Config, a.name, value); err != nil {
					return nil, fmt.Errorf("sweep: %w", err)
				}
				next = append(next, v)
			}
		}
		variants = next
	}
	if variants[0].Name == "" {
		return nil, nil
	}
	for _, v := range variants {
		if err := Validate(v.Config); err != nil {
			return nil, fmt.Errorf("sweep: at %s: %w", quote(v.Name), err)
		}
	}
	return variants, nil
}

func parseSweep(spec string) (axes []axis, err error) {
	combinations := 1
	for part := range strings.FieldsFuncSeq(spec, func(r rune) bool { return r == ';' || r == '\n' }) {
		if strings.TrimSpace(part) == "" {
			continue
		}
		a, err := parseAxis(part)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(axes, func(b axis) bool { return b.name == a.name }) {
			return nil, fmt.Errorf("%s is swept twice", a.name)
		}
		if combinations *= len(a.values); combinations > maxVariants {
			return nil, errTooManyVariants
		}
		axes = append(axes, a)
	}
	return axes, nil
}

var errTooManyVariants = fmt.Errorf("more than %d combinations", maxVariants)

func parseAxis(part string) (axis, error) {
	name, list, found := strings.Cut(part, "=")
	if !found {
		return axis{}, errors.New("want names with values, such as concurrency=50,200;text.server_tpoc_ms=10,20")
	}
	a := axis{name: normalName(name)}
	s, ok := known().find(a.name)
	items := splitList(list)
	switch {
	case !ok:
		return a, known().unknown(a.name)
	case !s.sweepable():
		return a, fmt.Errorf("%s cannot be swept", a.name)
	case len(items) == 0 || slices.Contains(items, ""):
		return a, fmt.Errorf("%s has an empty value", a.name)
	case s.tag.Get("lengths") != "" && strings.Contains(list, ":"):
		return a, fmt.Errorf("%s: a mix cannot be swept, since its commas would cut it apart", a.name)
	case len(items) > maxVariants:
		return a, errTooManyVariants
	case s.tag.Get("secret") == "url" && slices.ContainsFunc(items, func(u string) bool { return secret.SafeURL(u) != u }):
		return a, fmt.Errorf("%s: a URL with a password or a query cannot be swept, since it would be in the name of a test", a.name)
	}
	for _, item := range items {
		v, err := s.parse(item)
		if err != nil {
			return a, err
		}
		value := s.format(v)
		if slices.Contains(a.values, value) {
			return a, fmt.Errorf("%s has the value %s twice", a.name, quote(value))
		}
		a.values = append(a.values, value)
	}
	return a, nil
}

// sweepable rules out what a test's name must not show, what commas would cut
// apart, and what is read before the sweep is.
func (s setting) sweepable() bool {
	return s.tag.Get("secret") != "true" && !s.isMap() && s.name != "config" && s.name != "sweep"
}
