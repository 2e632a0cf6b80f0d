package settings

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/escape"
)

const envPrefix = "TARE_"

// A Source is where a value came from.
type Source int

// The sources, from the weakest to the strongest.
const (
	FromDefault Source = iota
	FromFile
	FromVariable
	FromFlag
)

// A given is one value as the user wrote it.
type given struct {
	name   string // of a known setting
	text   string
	source Source
	place  string // such as tare.yaml:3, TARE_URL or -tare.url
}

// Loaded holds the settings of all checks.
type Loaded struct {
	Preflight Preflight
	Gates     Gates
	Sources   map[string]Source // of the value that won, by name
	Warnings  []string
}

// Load returns the settings. Later sources win: default, the YAML file named by
// config, the environment, the flags. flags holds values by the name of their
// setting, and errors show each name after prefix.
//
// Load checks all that is given, also what a later source overrides, and its error
// names every problem. It reads the environment on each call: the test cache
// does not see a variable that was read at start-up.
func Load(flags map[string]string, prefix string) (Loaded, error) {
	all, errs := environment()
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		if _, ok := known().find(name); ok {
			all = append(all, given{normalName(name), flags[name], FromFlag, prefix + name})
		} else {
			errs = append(errs, known().unknown(name))
		}
	}

	var config string
	for _, g := range all {
		if g.name == "config" {
			config = strings.TrimSpace(g.text)
		}
	}
	if config != "" {
		inFile, fileErrs := readFile(Path(config))
		all, errs = append(inFile, all...), append(fileErrs, errs...)
	}

	all = byVar(all)
	preflight, preflightErrs := build[Preflight](all)
	gates, gatesErrs := build[Gates](all)
	loaded := Loaded{Preflight: preflight, Gates: gates, Sources: map[string]Source{}}
	for _, g := range all {
		if strings.HasPrefix(g.name, VarPrefix) {
			g.name = varsName
		}
		if g.source != FromFile || g.text != "" { // a key with no value names nothing
			loaded.Sources[g.name] = g.source
		}
	}
	loaded.Warnings = yieldToLater(gates.Scenarios, loaded.Sources["scenarios"], all)
	if preflightErrs == nil { // else the cross-checks would blame a stand-in default
		preflightErrs = problems(preflight)
	}
	if gatesErrs == nil {
		gatesErrs = problems(gates)
	}
	return loaded, joinOnce(slices.Concat(errs, preflightErrs, gatesErrs))
}

// build applies, in order, the values that C has a place for.
func build[C Config](all []given) (C, []error) {
	c := Defaults[C]()
	var errs []error
	sources := map[string]Source{}
	for _, g := range all {
		if _, ok := definitionOf[C]().find(g.name); !ok {
			continue
		}
		if sources[g.name] = g.source; g.text != "" && sources[distributionOver[g.name]] < g.source {
			clearDistribution(&c, g.name)
		}
		if err := Set(&c, g.name, g.text); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", g.place, err))
		}
	}
	resolvePaths(&c)
	return c, errs
}

// joinOnce drops repeats, which come of settings that both structs have.
func joinOnce(errs []error) error {
	seen := map[string]bool{}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool {
		repeat := seen[err.Error()]
		seen[err.Error()] = true
		return repeat
	})...)
}

// environment returns the TARE_ variables. An empty one counts as unset, since
// that is how CI systems pass an input or a secret that was not given.
func environment() (all []given, errs []error) {
	variables := map[string]bool{}
	for _, s := range known() {
		variable := Env(s.name)
		variables[variable] = true
		// Getenv, unlike Environ, tells the test cache what was read.
		if text := os.Getenv(variable); strings.TrimSpace(text) != "" {
			all = append(all, given{s.name, text, FromVariable, variable})
		}
	}
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		variable, text, _ := strings.Cut(pair, "=")
		if runtime.GOOS == "windows" {
			variable = strings.ToUpper(variable)
		}
		name, ours := strings.CutPrefix(variable, envPrefix)
		one, isVar := strings.CutPrefix(variable, Env(VarPrefix))
		switch {
		case !ours || variables[variable] || strings.TrimSpace(text) == "":
		case isVar && one != "":
			all = append(all, given{normalName(VarPrefix + one), os.Getenv(variable), FromVariable, variable})
		case !isServiceLink(variable):
			errs = append(errs, fmt.Errorf("unknown environment variable %s; did you mean %s?", escape.Line(variable), Env(known().nearest(name))))
		}
	}
	return all, errs
}

// isServiceLink recognises what Kubernetes puts in every pod for a Service
// named, say, tare-mock: TARE_MOCK_SERVICE_HOST, TARE_MOCK_PORT and their kin.
func isServiceLink(variable string) bool {
	for _, mark := range []string{"_SERVICE_", "_PORT"} {
		if i := strings.LastIndex(variable, mark); i > 0 {
			first, _, _ := strings.Cut(variable, mark)
			if os.Getenv(first+"_SERVICE_HOST") != "" || os.Getenv(variable[:i]+"_SERVICE_HOST") != "" {
				return true
			}
		}
	}
	return false
}

func resolvePaths[C Config](c *C) {
	for _, s := range definitionOf[C]() {
		if s.tag.Get("path") == "true" {
			s.in(c).SetString(Path(s.in(c).String()))
		}
	}
}

// Path makes p absolute. A relative path starts at the module's root, because
// go test runs each package in its own folder, or at the working folder outside
// a module. A leading ~/ is the home folder, which no shell expands in a YAML
// file or after a flag's "=". An empty path stays empty.
func Path(p string) string {
	if p == "" || filepath.IsAbs(p) {
		return p
	}
	if rest, ok := strings.CutPrefix(p, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	wd, err := os.Getwd()
	if err != nil {
		return p
	}
	for dir := wd; ; dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil && !info.IsDir() {
			return filepath.Join(dir, p)
		}
		if dir == filepath.Dir(dir) {
			return filepath.Join(wd, p)
		}
	}
}
