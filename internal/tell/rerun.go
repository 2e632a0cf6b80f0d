package tell

import (
	"flag"
	"regexp"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/settings"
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

// withCommand puts in advice the go test command that runs the test of r alone. It
// repeats this run's flags, but for secrets and those that the advice changes.
func withCommand(advice string, r *report.Report) string {
	parts := strings.Split(r.Name, "/")
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part) + "$"
	}
	words := []string{"go test -v", shellWord(packagePath()), "-run", shellWord(strings.Join(parts, "/"))}
	flag.Visit(func(f *flag.Flag) {
		name, ours := strings.CutPrefix(f.Name, "tare.")
		value, applies := r.Settings[name] // with secrets hidden
		if ours && applies && name != "api_key" && name != "headers" && !strings.Contains(advice, settings.Env(name)+"=") {
			words = append(words, shellWord("-"+f.Name+"="+value))
		}
	})
	return strings.ReplaceAll(advice, Again, strings.Join(words, " "))
}

var plainWord = regexp.MustCompile(`^[\w./:=,+-]+$`)

func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
