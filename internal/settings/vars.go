package settings

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/shell"
)

// VarPrefix opens the name of one of server.vars, as a setting of its own.
const VarPrefix = varsName + "."

const varsName = "server.vars"

var (
	validVar    = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	errVarsForm = errors.New("want a map from names to values, such as {np: 4, b: 512} or np=4,b=512")
)

func parseVars(text string) (config.Vars, error) {
	vars := config.Vars{}
	if !strings.HasPrefix(text, "{") {
		for _, pair := range splitList(text) {
			name, value, found := strings.Cut(pair, "=")
			if !found {
				return nil, errVarsForm
			}
			vars[shell.Name(name)] = strings.TrimSpace(value)
		}
		return vars, nil
	}
	root, err := parseYAML(text)
	if err != nil {
		return nil, errVarsForm
	}
	list, err := entries(root)
	for _, e := range list {
		if e.value.Kind != yaml.ScalarNode || isNull(e.value) {
			return nil, errVarsForm
		}
		vars[shell.Name(e.key)] = e.value.Value
	}
	return vars, err
}

// byVar splits each map of server.vars, so that a later source changes only those that it names.
func byVar(all []given) (split []given) {
	for _, g := range all {
		if g.name != varsName {
			split = append(split, g)
			continue
		}
		vars, err := parseVars(strings.TrimSpace(g.text))
		if err != nil || len(vars) == 0 { // Set refuses it, or clears them
			split = append(split, g)
		}
		for _, name := range slices.Sorted(maps.Keys(vars)) {
			split = append(split, given{VarPrefix + name, vars[name], g.source, g.place})
		}
	}
	return split
}

// withVar leaves the map as it is, since copies of the settings share it.
func withVar(vars config.Vars, name, value string) config.Vars {
	with := config.Vars{}
	for other, value := range vars {
		with[shell.Name(other)] = value
	}
	with[name] = value
	return with
}

func checkVars(vars config.Vars) error {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		switch mark := "{" + shell.Name(name) + "}"; {
		case !validVar.MatchString(name):
			return fmt.Errorf("%s is not a name: want letters, digits, _ and -, and no digit first", quoteName(name))
		case mark == PortMark, mark == RevisionMark:
			return fmt.Errorf("tare fills in %s itself", mark)
		case strings.ContainsRune(vars[name], 0):
			return fmt.Errorf("the value of %s has a null character, which no command can", name)
		}
	}
	return nil
}

// checkVarsInCommands refuses a mark that would stay as it is, and values that would change nothing.
func checkVarsInCommands(g Gates) (errs []error) {
	vars, used := g.ServerVars, map[string]bool{}
	var swept []string
	axes, _ := parseSweep(g.Sweep) // its errors are those of the setting alone
	for _, a := range axes {
		if name, isVar := strings.CutPrefix(a.name, VarPrefix); isVar {
			vars, swept = withVar(vars, name, a.values[0]), append(swept, name)
		}
	}
	if len(vars) == 0 {
		return nil
	}
	for i, command := range g.commands() {
		filled, err := shell.Fill(command, vars)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", commandNames[i], err))
		}
		for _, name := range filled.Used {
			used[name] = true
		}
		for _, mark := range UnfilledMarks(command, vars) {
			errs = append(errs, fmt.Errorf("%s has %s, which server.vars lacks: set it, or put the mark in quotes if it is the command's own", commandNames[i], mark))
		}
	}
	if len(used) == 0 {
		swept = slices.Sorted(maps.Keys(vars))
	}
	for _, name := range swept {
		if !used[name] && errs == nil {
			errs = append(errs, fmt.Errorf("%s%s would change nothing: put {%[2]s} in server.command or server.build", VarPrefix, name))
		}
	}
	return errs
}

// UnfilledMarks returns those of a command that stand outside quotes, and that nothing gives a value.
func UnfilledMarks(command string, vars config.Vars) (marks []string) {
	filled, _ := shell.Fill(command, vars) // its error is about those that have one
	for _, name := range filled.Unknown {
		if mark := "{" + name + "}"; mark != PortMark && mark != RevisionMark {
			marks = append(marks, mark)
		}
	}
	return marks
}

var commandNames = [...]string{"server.command", "server.against_command", "server.build"}

func (g Gates) commands() [len(commandNames)]string {
	return [...]string{g.Server.Command, g.Server.AgainstCommand, g.Server.Build}
}

// Filled returns one of the server's commands with the values of server.vars.
func (g Gates) Filled(command string) string {
	filled, _ := shell.Fill(command, g.ServerVars) // the settings have been validated
	return filled.Text
}

// commandSecrets judges each value by its text, its name, and its places in the commands, where a plain word stands in for it.
func (g Gates) commandSecrets() (s secret.Sources) {
	standIns := config.Vars{}
	for name := range g.ServerVars {
		standIns[name] = "stand.in.for." + name + "."
	}
	for _, command := range g.commands() {
		s.Commands = append(s.Commands, shell.Show(command, standIns))
	}
	for name, standIn := range standIns {
		places := secret.Sources{Commands: append(slices.Clone(s.Commands), name+"="+standIn)}
		for _, command := range g.commands() { // another value may be its option
			places.Commands = append(places.Commands, shell.Show(command, withVar(g.ServerVars, shell.Name(name), standIn)))
		}
		if slices.ContainsFunc(places.Find(), func(found string) bool { return strings.Contains(found, standIn) }) {
			s.Values = append(s.Values, g.ServerVars[name])
		}
	}
	s.Commands = slices.AppendSeq(s.Commands, maps.Values(g.ServerVars))
	return s
}

// VarFlags returns the names of the single values of server.vars that a command line sets, after a prefix.
func VarFlags(args []string, prefix string) (names []string) {
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		name, ours := strings.CutPrefix(strings.TrimLeft(flag, "-"), prefix)
		if ours && strings.HasPrefix(flag, "-") && strings.HasPrefix(name, VarPrefix) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
