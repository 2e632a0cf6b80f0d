package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

const helpWidth = 110

// usualSettings are those that most people need. The help opens with them.
var usualSettings = []struct{ flag, about string }{
	{"url URL", "The server to measure"},
	{"model NAME", "The model to ask for, if not the first that it lists"},
	{"config FILE", "A YAML file of settings, which may name scenarios"},
	{"update", "Record this run as the baseline, or add it to that"},
	{"server.command TEXT", "Start the server with this command, in which {port} is a free port"},
	{"against_revision REV", "Compare with this git revision, which --server.build builds"},
	{"serving.concurrency N", "Users at once"},
	{"serving.input_tokens N", "Length of a prompt"},
	{"serving.output_tokens N", "Length of an answer"},
	{"serving.slo.ttft_ms MS", "Objective for the time to first token"},
	{"search.by rate", "Find the highest rate, or concurrency, within the objectives"},
	{"sweep 'NAME=A,B'", "Run each value, and rank them"},
}

func runHelp() string {
	var b strings.Builder
	b.WriteString("Measure a server, and give a verdict. Most runs need only these settings:\n\n")
	for _, s := range usualSettings {
		fmt.Fprintf(&b, "  --%-24s %s\n", s.flag, s.about)
	}
	b.WriteString(`
With no CHECK it runs ttft and serving, and those that a setting turns on.
A check may name one of its subtests, as in ttft/cold.

`)
	for _, check := range runner.Checks() {
		fmt.Fprintf(&b, "  %-14s %s\n", check.Kind, check.About)
		if len(check.Subtests) > 0 {
			fmt.Fprintf(&b, "  %-14s (%s)\n", "", strings.Join(check.Subtests, ", "))
		}
	}
	b.WriteString(`
Every setting is a flag, a variable such as TARE_API_KEY, and a key of the
YAML file that --config names. A flag wins over a variable, and that over the file.
Settings, reports and baselines are those of go test.

The exit status is 1 if a check fails, 2 for a wrong call, and otherwise 0.`)
	return b.String()
}

func checkCompletions() (completions []cobra.Completion) {
	for _, check := range runner.Checks() {
		completions = append(completions, cobra.CompletionWithDesc(string(check.Kind), check.About))
		for _, subtest := range check.Subtests {
			completions = append(completions, string(check.Kind)+"/"+subtest)
		}
	}
	return completions
}

// groupOf returns the heading that a flag is listed under.
func groupOf(f *pflag.Flag) string {
	s, ok := f.Value.(*settingFlag)
	if !ok {
		return "Every check"
	}
	if group, _, grouped := strings.Cut(s.Name, "."); grouped {
		return "Group " + group
	}
	return [...]string{settings.EveryCheck: "Every check", settings.GatesOnly: "The server", settings.PreflightOnly: "Preflight and capacity"}[s.Scope]
}

// writeGroupedUsage lists the flags by group, in the order of the settings.
func writeGroupedUsage(cmd *cobra.Command) error {
	var headings []string
	groups := map[string]*pflag.FlagSet{}
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		heading := groupOf(f)
		if groups[heading] == nil {
			headings = append(headings, heading)
			groups[heading] = &pflag.FlagSet{}
		}
		groups[heading].AddFlag(f)
	})
	var b strings.Builder
	fmt.Fprintf(&b, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
	for _, heading := range headings {
		fmt.Fprintf(&b, "\n%s:\n%s", heading, groups[heading].FlagUsagesWrapped(helpWidth))
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), b.String())
	return err
}

// suggestSetting adds to the error of an unknown flag the name that was likely meant.
func suggestSetting(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	switch {
	case !ok:
	case unknown.GetSpecifiedShortnames() != "": // pflag's own text would show the value
		name, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "=")
		err = fmt.Errorf("unknown flag -%s; did you mean --%s?", name, settings.Nearest(strings.TrimPrefix(name, "tare.")))
	default:
		err = fmt.Errorf("%w; did you mean --%s?", err, settings.Nearest(unknown.GetSpecifiedName()))
	}
	return usageError(cmd, err)
}
