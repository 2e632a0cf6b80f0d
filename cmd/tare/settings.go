package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
)

// A settingFlag takes any text. settings.Load judges it, because pflag would print a
// refused value, and that may be a secret.
type settingFlag struct {
	settings.Description
	text string
}

func (f *settingFlag) String() string { return f.text }
func (f *settingFlag) Type() string   { return string(f.Kind) }

func (f *settingFlag) Set(text string) error {
	if f.Name == "scenario" && f.text != "" { // given twice, it means both
		text = f.text + "," + text
	}
	f.text = text
	return nil
}

// describe returns the named settings.
func describe(names []string) []settings.Description {
	return slices.DeleteFunc(settings.Describe(), func(d settings.Description) bool { return !slices.Contains(names, d.Name) })
}

// underscored is the spelling of a flag that is its setting's name.
func underscored(name string) string { return strings.ReplaceAll(name, "-", "_") }

// hyphenated is the spelling of the flags of merge and mock. A setting in a group keeps its name.
func hyphenated(name string) string {
	if strings.Contains(name, ".") {
		return underscored(name)
	}
	return strings.ReplaceAll(name, "_", "-")
}

// addSettings gives cmd a flag for each setting, with its help and completion. Both
// spellings of a name are accepted, and the help shows one.
func addSettings(cmd *cobra.Command, all []settings.Description, spelling func(string) string) {
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName { return pflag.NormalizedName(spelling(name)) })
	for _, d := range all {
		help := d.Help
		if len(d.Choices) > 0 {
			help += " One of " + strings.Join(d.Choices, ", ") + "."
		}
		flag := cmd.Flags().VarPF(&settingFlag{d, d.Default}, d.Name, "", help)
		if d.Kind == settings.Bool {
			flag.NoOptDefVal = "true"
		}
		if d.Kind != settings.FilePath { // a shell completes files by itself
			// The only errors are for a flag that is missing or has a completion already.
			_ = cmd.RegisterFlagCompletionFunc(d.Name, cobra.FixedCompletions(d.Choices, cobra.ShellCompDirectiveNoFileComp))
		}
	}
}

// settingFlags returns the values of the settings that cmd was given as flags, by name. A
// path starts at the working folder, as a shell completes it.
func settingFlags(cmd *cobra.Command) map[string]string {
	given := map[string]string{}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		s, ok := f.Value.(*settingFlag)
		if !ok {
			return
		}
		given[s.Name] = s.text
		if s.Kind != settings.FilePath || s.text == "" || strings.HasPrefix(s.text, "~/") {
			return
		}
		if abs, err := filepath.Abs(s.text); err == nil {
			given[s.Name] = abs
		}
	})
	return given
}

// loadSettings reads the YAML file, the environment and the flags of cmd.
func loadSettings(cmd *cobra.Command) (settings.Loaded, error) {
	return settings.Load(settingFlags(cmd), "--")
}

// joinBoolValues turns "--warmup false" into "--warmup=false", as which pflag would not
// read it. Only tare run and tare bisect need it, and have no check with such a name.
func joinBoolValues(args []string) []string {
	joined := []string{}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if name, isFlag := strings.CutPrefix(arg, "--"); isFlag && isBoolSetting(name) && i+1 < len(args) && settings.IsBool(args[i+1]) {
			i++
			arg += "=" + args[i]
		}
		joined = append(joined, arg)
	}
	return joined
}

func isBoolSetting(name string) bool {
	name = underscored(name)
	return slices.ContainsFunc(settings.Describe(), func(d settings.Description) bool { return d.Name == name && d.Kind == settings.Bool })
}

// asFlags returns settings as words of a command line.
func asFlags(set []remark.Setting) (words []string) {
	for _, s := range set {
		if isBoolSetting(s.Name) && (s.Value == "1" || s.Value == "true") {
			words = append(words, "--"+s.Name)
		} else {
			words = append(words, fmt.Sprintf("--%s=%s", s.Name, s.Value))
		}
	}
	return words
}

// commandLine joins words for a shell.
func commandLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = escape.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}

// addVarFlags gives the commands that take server.vars a flag for each single one that args has.
func addVarFlags(root *cobra.Command, args []string) {
	for _, cmd := range root.Commands() {
		for _, name := range settings.VarFlags(args, "") {
			if cmd.Flags().Lookup("server.vars") != nil && cmd.Flags().Lookup(name) == nil {
				cmd.Flags().Var(&settingFlag{Description: settings.Description{Name: name, Kind: settings.Text}}, name, "One of server.vars.")
			}
		}
	}
}

func printWarnings(cmd *cobra.Command, loaded settings.Loaded) {
	for _, warning := range loaded.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "tare: warning:", escape.Line(warning))
	}
}
