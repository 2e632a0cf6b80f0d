// Package settings reads tare's settings from YAML, the environment and flags.
//
// The one definition is fidelity.Config, gates.Config and the groups of package config.
// After a change to them, run go generate. A field's comment is its help, and its tags say:
//
//	tare      the name; on a struct, the name of a group
//	default   the value when none is given
//	min, max  the range, inclusive, in the unit of the name
//	above     an exclusive lower bound
//	oneof     the allowed words; an empty one allows it to be unset; @name takes them from package oneof
//	pathway   the one that a check_ setting turns on
//	path      "true" for a file or folder: see [Path]
//	shell     "true" for a command, which may have several lines
//	lengths   the unit of a distribution of package lengths: tokens, turns or seconds
//	switch    "true" for a URL that may also be true or false
//	list      "true" for text that may be several items, which YAML may give as a list
//	marks     the field beside it that records whether it was given
//	secret    "true" to hide the value, "url" to hide its password and query
//
// A time.Duration takes its unit from the end of its name: _ms, _s or _seconds.
// A nil pointer is unset. No error of this package shows a secret.
package settings

//go:generate go run ./generate/main.go

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/oneof"
	"github.com/tarebench/tare/internal/shell"
)

// Config is either set of settings. One name may be in both.
type Config interface{ Preflight | Gates }

// A setting is one tagged field of a Config.
type setting struct {
	name  string // such as ttft.repeats
	field string // such as TTFT.Repeats
	index []int
	typ   reflect.Type
	tag   reflect.StructTag
	help  string

	variable string // the one of server.vars that it stands for, if it does
}

// A definition lists settings in the order of their fields.
type definition []setting

var (
	preflightSettings = sync.OnceValue(func() definition { return define(setting{typ: reflect.TypeFor[Preflight]()}) })
	gatesSettings     = sync.OnceValue(func() definition { return define(setting{typ: reflect.TypeFor[Gates]()}) })

	// known has every name once. It serves for parsing, not for reaching a field.
	known = sync.OnceValue(func() definition {
		all := slices.Clone(preflightSettings())
		for _, s := range gatesSettings() {
			if _, ok := all.find(s.name); !ok {
				all = append(all, s)
			}
		}
		return all
	})
)

func definitionOf[C Config]() definition {
	if reflect.TypeFor[C]() == reflect.TypeFor[Gates]() {
		return gatesSettings()
	}
	return preflightSettings()
}

func define(group setting) (d definition) {
	for f := range group.typ.Fields() {
		if f.Tag.Get("tare") == "-" {
			continue
		}
		s := setting{group.name, group.field, slices.Concat(group.index, f.Index), f.Type, f.Tag, helpTexts[group.typ.Name()+"."+f.Name], ""}
		if !f.Anonymous {
			s.name, s.field = dotted(group.name, f.Tag.Get("tare")), dotted(group.field, f.Name)
		}
		if f.Type.Kind() == reflect.Struct && f.Type != reflect.TypeFor[time.Time]() && f.Type != columnsType {
			d = append(d, define(s)...)
		} else {
			d = append(d, s)
		}
	}
	return d
}

func dotted(group, name string) string {
	if group == "" {
		return name
	}
	return group + "." + name
}

func (d definition) find(name string) (setting, bool) {
	if variable, isVar := strings.CutPrefix(name, VarPrefix); isVar {
		s, ok := d.find(varsName)
		s.name, s.typ, s.variable = name, reflect.TypeFor[string](), shell.Name(variable)
		return s, ok && variable != ""
	}
	i := slices.IndexFunc(d, func(s setting) bool { return s.name == name })
	if i < 0 {
		return setting{}, false
	}
	return d[i], true
}

// nearest returns the name that a wrong one, in any spelling, most likely meant.
func (d definition) nearest(wrong string) (name string) {
	flatten := strings.NewReplacer(".", "_", "-", "_").Replace
	wrong = flatten(strings.ToLower(escape.Cut(wrong, 80)))
	best := 0
	for _, s := range d {
		cost := 2 * levenshtein.ComputeDistance(wrong, flatten(s.name))
		// A group or a unit left out, or a group put before, is one mistake
		// however many letters it takes.
		last := s.name[strings.LastIndex(s.name, ".")+1:]
		cost = min(cost, 2*levenshtein.ComputeDistance(wrong, last)+1)
		if strings.HasPrefix(flatten(s.name), wrong+"_") || strings.HasSuffix(wrong, "_"+flatten(s.name)) {
			cost = min(cost, 5)
		}
		if sortedLetters(wrong) == sortedLetters(flatten(s.name)) { // and so are letters that changed places
			cost = min(cost, 2)
		}
		if name == "" || cost < best {
			name, best = s.name, cost
		}
	}
	return name
}

func sortedLetters(s string) string { return string(slices.Sorted(slices.Values([]rune(s)))) }

// unknown is the error for a name that d lacks.
func (d definition) unknown(name string) error {
	return fmt.Errorf("unknown setting %s; did you mean %s?", quoteName(name), d.nearest(name[:nameEnd(name)]))
}

// quoteName quotes a name, but not a value that it runs on into, as a key does
// in {api_key:abc}.
func quoteName(name string) string {
	if end := nameEnd(name); end < len(name)-1 {
		name = name[:end+1] + "…"
	}
	return quote(name)
}

func nameEnd(name string) int { return strings.IndexAny(name+" ", ":= \t\n") }

// quote makes a user's text fit for an error.
func quote(s string) string { return `"` + escape.Line(escape.Cut(s, 80)) + `"` }

func (s setting) isMap() bool { return s.typ.Kind() == reflect.Map || s.typ == columnsType }

// in returns the field of the Config that c points to.
func (s setting) in(c any) reflect.Value { return reflect.ValueOf(c).Elem().FieldByIndex(s.index) }

// Env returns the environment variable of a setting, such as TARE_TTFT_REPEATS
// for ttft.repeats.
func Env(name string) string { return envPrefix + strings.ToUpper(strings.ReplaceAll(name, ".", "_")) }

// Maximum returns the largest value of a setting that counts something.
func Maximum(name string) int {
	s, _ := known().find(name)
	most, _ := strconv.Atoi(s.tag.Get("max")) // 0 if it has none
	return most
}

// Defaults returns the settings that hold when none is given. Its paths are
// still relative.
func Defaults[C Config]() C {
	var c C
	for _, s := range definitionOf[C]() {
		v, err := s.parse("")
		if err != nil {
			panic(fmt.Sprintf("settings: bad default: %v", err))
		}
		s.in(&c).Set(v)
	}
	return c
}

// Set gives one setting the value that a flag would; an empty value restores
// the default. After an error c is as it was.
func Set[C Config](c *C, name, value string) error {
	d := definitionOf[C]()
	s, ok := d.find(name)
	if !ok {
		return d.unknown(name)
	}
	v, err := s.parse(value)
	if err != nil {
		return err
	}
	if s.variable != "" {
		v = reflect.ValueOf(withVar(s.in(c).Interface().(config.Vars), s.variable, v.String()))
	}
	s.in(c).Set(v)
	if mark := s.tag.Get("marks"); mark != "" {
		group := reflect.ValueOf(c).Elem().FieldByIndex(s.index[:len(s.index)-1])
		group.FieldByName(mark).SetBool(strings.TrimSpace(value) != "")
	}
	return nil
}

// FromValues is the inverse of [Values], as far as it can be: a value that is hidden,
// unknown or wrong leaves the default.
func FromValues[C Config](values map[string]string) C {
	c := Defaults[C]()
	for _, s := range definitionOf[C]() {
		if s.tag.Get("secret") == "" {
			_ = Set(&c, s.name, values[s.name])
		}
	}
	return c
}

// Values returns every setting of c by name, with secrets hidden. One that is
// unset is empty. [Set] reads back each value that holds no secret.
func Values[C Config](c C) map[string]string {
	values := map[string]string{}
	for _, s := range definitionOf[C]() {
		values[s.name] = s.format(s.in(&c))
	}
	if g, ok := any(c).(Gates); ok { // one setting may repeat the secret of another
		secrets := g.Secrets()
		values["url"] = secrets.SafeURL(g.URL)
		values["against"] = secrets.SafeURL(g.Against)
		values["server.metrics"] = eachURL(g.Server.Metrics, secrets.SafeURL)
		values["server.profile"] = secrets.SafeURL(g.Server.Profile)
		values["extra_body"] = secrets.Mask(values["extra_body"])
		shown := config.Vars{}
		for name, value := range g.ServerVars {
			shown[name] = secrets.Mask(value)
		}
		values[varsName] = formatMap(shown)
	}
	return values
}

// oneOf returns the allowed words, with commas between them.
func (s setting) oneOf() string {
	words := s.tag.Get("oneof")
	if list, named := strings.CutPrefix(words, "@"); named {
		return strings.Join(oneof.Words(list), ",")
	}
	return words
}
