package gotest

import (
	"os"
	"regexp"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// command words advice as the command that runs the named test again. What the advice
// sets is shown as variables, which every way of running tests accepts.
func command(job runner.Job, test string) func(remark.Advice) string {
	return func(a remark.Advice) string {
		loaded, _ := settings.LoadInTest() // wrong settings have failed the test before
		if a.Bisect != "" {
			return strings.Join(append(runner.Variables(job.SettingsToRepeat(loaded.Sources, a)), runner.BisectCommand(a)), " ")
		}
		pattern := runPattern(test)
		if a.Run != "" {
			pattern = runPattern(report.Check(a.Run).Traits().Test)
		}
		words := runner.Variables(a.Set)
		timeoutFlag := "-timeout"
		if underGoTest() {
			words = append(words, "go test -v", escape.ShellWord(packagePath()), "-run", pattern)
		} else {
			words = append(words, escape.ShellWord(os.Args[0]), "-test.v -test.run", pattern)
			timeoutFlag = "-test.timeout"
		}
		if limit := timeLimit(a); limit != "" {
			words = append(words, timeoutFlag, limit)
		}
		for _, s := range job.SettingsToRepeat(loaded.Sources, a) {
			words = append(words, escape.ShellWord("-tare."+s.Name+"="+s.Value))
		}
		return strings.Join(words, " ")
	}
}

// timeLimit returns the limit that the advice needs, or else the user's own. It is empty
// where the default will do.
func timeLimit(a remark.Advice) string {
	if a.Timeout > 0 {
		return a.Timeout.String()
	}
	byDefault := "0s"
	if underGoTest() {
		byDefault = "10m0s"
	}
	if given := flagValue("test.timeout"); given != byDefault {
		return given
	}
	return ""
}

func runPattern(test string) string {
	parts := strings.Split(test, "/")
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part) + "$"
	}
	return escape.ShellWord(strings.Join(parts, "/"))
}
