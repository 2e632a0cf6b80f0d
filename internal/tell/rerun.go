package tell

import (
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/ground/settings"
)

// Again stands in Report.Next for the command that runs the check again.
const Again = "<the same check>"

// Rerun returns the advice to run the check again with some settings, each written
// as name=value. They are shown as variables, which every way of running tests accepts.
func Rerun(why string, assignments ...string) string {
	var env string
	for _, a := range assignments {
		name, value, _ := strings.Cut(a, "=")
		env += settings.Env(name) + "=" + value + " "
	}
	return why + ": " + env + Again
}

// A repeat is what it takes to run one check again, alone.
type repeat struct {
	test    string            // its name, without a sweep's part
	values  map[string]string // its settings, with secrets hidden
	unswept map[string]string // the same, before the sweep was applied
}

// in puts the command in advice. It has a flag for each setting that came from a
// flag, a variable or the sweep, but for secrets and those that the advice changes.
func (p repeat) in(advice string) string {
	parts := strings.Split(p.test, "/")
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part) + "$"
	}
	pattern := ShellWord(strings.Join(parts, "/"))
	words := []string{"go test -v", ShellWord(packagePath()), "-run", pattern}
	if flagValue("test.paniconexit0") != "true" { // which go test always passes
		words = []string{ShellWord(os.Args[0]), "-test.v -test.run", pattern}
	}
	flagged := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { flagged[f.Name] = true })
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		variable, value := os.Getenv(settings.Env(name)), p.values[name]
		switch {
		case name == "api_key", name == "headers", strings.Contains(advice, settings.Env(name)+"="):
		case !flagged["tare."+name] && variable != value && settings.SafeURL(variable) == value: // the flag would lose the URL's secret
		case flagged["tare."+name], variable != "", value != p.unswept[name]:
			words = append(words, ShellWord("-tare."+name+"="+value))
		}
	}
	return strings.ReplaceAll(advice, Again, strings.Join(words, " "))
}

var plainWord = regexp.MustCompile(`^[\w./:=,+-]+$`)

// ShellWord returns s as one word of a shell command.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
