package settings

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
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
				clearDistribution(&v.Config, a.name)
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
		if g, ok := any(v.Config).(Gates); ok && len(g.ServerVars) > 0 && g.commandSecrets().Mask(v.Name) != v.Name {
			return nil, errors.New("sweep: a value looks like a secret, by itself or by its name or its place in the command, and would be in the name of a test")
		}
		if err := Validate(v.Config); err != nil {
			return nil, fmt.Errorf("sweep: at %s: %w", quote(v.Name), err)
		}
	}
	return variants, nil
}

// A value of server.vars may be in double quotes, as in Go, and then hold commas and semicolons.
const quotedValue = `"(?:[^"\\\n]|\\.)*"`

var (
	onePart  = regexp.MustCompile(`(?:[=,[] *` + quotedValue + `|[^;\n])+`)
	oneValue = regexp.MustCompile(`, *(` + quotedValue + ` *|[^,]*)`)
)

// splitVars reads a list of values, of which only one in quotes may be empty.
func splitVars(list string) (values []string, err error) {
	if list = strings.TrimSpace(list); strings.HasPrefix(list, "[") && strings.HasSuffix(list, "]") {
		list = list[1 : len(list)-1]
	}
	for rest := "," + list; rest != ""; {
		item := oneValue.FindString(rest)
		rest = rest[len(item):]
		value := strings.TrimSpace(item[1:])
		isOpenMap := strings.Count(value, "{") > strings.Count(value, "}")
		switch {
		case value == "":
			return nil, errors.New(`a value is empty: write "" for an empty word`)
		case value[0] == '"':
			value, err = strconv.Unquote(value)
		case isOpenMap:
			err = strconv.ErrSyntax
		}
		if err != nil || rest != "" && rest[0] != ',' {
			return nil, errors.New(`put the whole of a value that has a comma or opens with a quote in double quotes, with \" for each within`)
		}
		values = append(values, value)
	}
	return values, nil
}

func parseSweep(spec string) (axes []axis, err error) {
	combinations := 1
	for _, part := range onePart.FindAllString(spec, -1) {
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
	if s.variable != "" {
		var err error
		if items, err = splitVars(list); err != nil {
			return a, fmt.Errorf("%s: %w", a.name, err)
		}
	}
	switch {
	case !ok && validVar.MatchString(a.name):
		return a, fmt.Errorf("%w A mark {%s} of the server's command is %s%[2]s", known().unknown(a.name), a.name, VarPrefix)
	case !ok:
		return a, known().unknown(a.name)
	case a.name == varsName, a.name == "server.command", a.name == "server.build":
		return a, fmt.Errorf("%s cannot be swept: put a mark such as {np} in the command, and sweep server.vars.np", a.name)
	case !s.sweepable():
		return a, fmt.Errorf("%s cannot be swept", a.name)
	case len(items) == 0 || slices.Contains(items, "") && s.variable == "":
		return a, fmt.Errorf("%s has an empty value", a.name)
	case a.name == "serving.models":
		return a, errors.New("serving.models cannot be swept, since its commas would cut a mix apart: sweep model, or give each mix a scenario")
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
	return s.tag.Get("secret") != "true" && !s.isMap() && !slices.Contains([]string{"config", "sweep", "scenario"}, s.name)
}
