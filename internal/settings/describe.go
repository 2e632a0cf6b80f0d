package settings

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tarebench/tare/config"
)

// A Scope says which checks have a setting.
type Scope int

// The scopes.
const (
	EveryCheck Scope = iota
	PreflightOnly
	GatesOnly
)

// A Description is what a front end needs to offer a setting.
type Description struct {
	Name    string
	Scope   Scope
	Help    string
	Default string   // empty if it is unset
	Choices []string // if only some words are allowed
	Kind    Kind
}

// A Kind says what a value looks like.
type Kind string

// The kinds of value.
const (
	Bool     Kind = "bool"
	Number   Kind = "number"
	List     Kind = "list"
	FilePath Kind = "path"
	URL      Kind = "url"
	Text     Kind = "text"
)

// Describe returns every setting once, in the order of the fields, with those of the gates first.
func Describe() []Description {
	var all []Description
	preflightOnly := slices.DeleteFunc(slices.Clone(preflightSettings()), func(s setting) bool { return s.scope() != PreflightOnly })
	for _, s := range slices.Concat(gatesSettings(), preflightOnly) {
		all = append(all, Description{
			Name: s.name, Scope: s.scope(), Help: s.help, Default: s.tag.Get("default"), Kind: s.kind(),
			Choices: strings.FieldsFunc(s.oneOf(), func(r rune) bool { return r == ',' }),
		})
	}
	return all
}

func (s setting) scope() Scope {
	_, inPreflight := preflightSettings().find(s.name)
	_, inGates := gatesSettings().find(s.name)
	switch {
	case inPreflight && inGates:
		return EveryCheck
	case inPreflight:
		return PreflightOnly
	}
	return GatesOnly
}

func (s setting) kind() Kind {
	typ := s.typ
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	switch typ.Kind() {
	case reflect.Bool:
		return Bool
	case reflect.Int, reflect.Int64, reflect.Float64:
		return Number
	}
	switch {
	case typ == reflect.TypeFor[[]int]():
		return List
	case s.tag.Get("path") == "true":
		return FilePath
	case s.tag.Get("secret") == "url":
		return URL
	}
	return Text
}

// Nearest returns the name of the setting that a wrong one most likely meant.
func Nearest(wrong string) string { return known().nearest(wrong) }

// IsBool reports whether text is one of the spellings of true or false.
func IsBool(text string) bool {
	_, err := parseBool(text)
	return err == nil
}

// CommonOf returns the settings of c that every check has.
func CommonOf[C Config](c C) config.Common {
	return reflect.ValueOf(c).FieldByName("Common").Interface().(config.Common)
}
