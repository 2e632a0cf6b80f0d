package runner

import (
	"fmt"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
)

// InWords is the Command of a caller that has no command line.
func InWords(a remark.Advice) string {
	if a.Bisect != "" {
		return BisectCommand(a) + ", with the same settings"
	}
	words := "run the same check"
	if a.Run != "" {
		words = "run the check of " + report.Check(a.Run).Traits().Test
	}
	if len(a.Set) > 0 {
		words += " with " + strings.Join(Variables(a.Set), " ") + ", or the same in its Config"
	}
	if a.Timeout > 0 {
		words += fmt.Sprintf(", under a deadline of %v", a.Timeout)
	}
	return words
}

// BisectCommand returns the command for advice to bisect, without its settings.
func BisectCommand(a remark.Advice) string {
	return "tare bisect " + escape.ShellWord(a.Bisect) + " " + a.Run
}

// Variables returns settings as assignments for a shell.
func Variables(set []remark.Setting) (words []string) {
	for _, s := range set {
		words = append(words, settings.Env(s.Name)+"="+escape.ShellWord(s.Value))
	}
	return words
}
