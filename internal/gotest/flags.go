package gotest

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tarebench/tare/internal/settings"
)

func flagValue(name string) string {
	if f := flag.Lookup(name); f != nil {
		return f.Value.String()
	}
	return ""
}

// NeverCache keeps go test from replaying this run: it saves no result whose log
// of inputs is gone. Where the file cannot be removed, -count=1 does the same.
func NeverCache() {
	if log := flagValue("test.testlogfile"); log != "" {
		_ = os.Remove(log)
	}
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

// selected reports whether -run surely picks the named test.
func selected(test string) bool {
	if flagValue("test.skip") != "" {
		return false
	}
	names := strings.Split(test, "/")
	for i, pattern := range strings.Split(flagValue("test.run"), "/") {
		if i < len(names) {
			if matched, _ := regexp.MatchString(pattern, names[i]); !matched {
				return false
			}
		}
	}
	return true
}

// underGoTest tells go test, which always passes this flag, from a test binary run by hand.
func underGoTest() bool { return flagValue("test.paniconexit0") == "true" }
