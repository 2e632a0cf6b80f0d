package gotest

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/settings"
)

func flagValue(name string) string {
	if f := flag.Lookup(name); f != nil {
		return f.Value.String()
	}
	return ""
}

// packagePath returns the package under test, as go test takes it at the module's root.
func packagePath() string {
	dir, _ := os.Getwd()
	rel, err := filepath.Rel(settings.Path("."), dir)
	if err != nil || rel == "." {
		return "."
	}
	return "./" + filepath.ToSlash(rel)
}

// selected reports whether -run picks the named test, and -skip does not.
func selected(test string) bool {
	names := strings.Split(test, "/")
	matches := func(patterns []string) bool {
		for i, pattern := range patterns[:min(len(patterns), len(names))] {
			if matched, _ := regexp.MatchString(strings.ReplaceAll(pattern, " ", "_"), names[i]); !matched { // go test has refused a wrong one
				return false
			}
		}
		return true
	}
	skip := flagValue("test.skip")
	isSkipped := skip != "" && slices.ContainsFunc(alternatives(skip), func(patterns []string) bool { return len(patterns) <= len(names) && matches(patterns) })
	return !isSkipped && slices.ContainsFunc(alternatives(flagValue("test.run")), matches)
}

// alternatives splits a pattern as go test does: at each bar and slash that is outside brackets and parentheses.
func alternatives(pattern string) (all [][]string) {
	var levels []string
	brackets, parentheses, from := 0, 0, 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[':
			brackets++
		case c == ']':
			brackets = max(brackets-1, 0)
		case brackets > 0:
		case c == '(':
			parentheses++
		case c == ')':
			parentheses--
		case parentheses == 0 && (c == '/' || c == '|'):
			levels, from = append(levels, pattern[from:i]), i+1
			if c == '|' {
				all, levels = append(all, levels), nil
			}
		}
	}
	return append(all, append(levels, pattern[from:]))
}

// underGoTest tells go test, which always passes this flag, from a test binary run by hand.
func underGoTest() bool { return flagValue("test.paniconexit0") == "true" }
