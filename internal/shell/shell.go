// Package shell puts values in place of the marks of a shell command, such as {np}.
package shell

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tarebench/tare/internal/escape"
)

// markOrVariable also matches ${name}, which is the shell's own.
var markOrVariable = regexp.MustCompile(`\$?\{[A-Za-z_][\w-]*\}`)

// Name returns the one spelling of a name, in which case does not count and a hyphen is an underscore.
func Name(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimSpace(name), "-", "_"))
}

func lookUp(values map[string]string, mark string) (name, value string, found bool) {
	if strings.HasPrefix(mark, "$") {
		return "", "", false
	}
	name = Name(strings.Trim(mark, "{}"))
	for spelling, value := range values {
		if Name(spelling) == name {
			return name, value, true
		}
	}
	return name, "", false
}

// Filled is a command with its values.
type Filled struct {
	Text    string
	Used    []string // the names that it had marks for
	Unknown []string // those of its marks that have no value, and stand outside quotes
}

// Fill makes each value one word of text, whatever it holds and whatever quotes its mark is in. A value that
// is not plain goes in a variable of the shell, so the shell never reads it as code.
func Fill(command string, values map[string]string) (Filled, error) {
	var f Filled
	var variables, text strings.Builder
	placeOf, done := placesIn(command), 0
	for _, at := range markOrVariable.FindAllStringIndex(command, -1) {
		name, value, found := lookUp(values, command[at[0]:at[1]])
		place := placeOf(at[0])
		if !found {
			if name != "" && place == bare {
				f.Unknown = append(f.Unknown, name)
			}
			continue
		}
		word, variable := value, "_tare_"+name
		switch {
		case runtime.GOOS == "windows" && strings.ContainsAny(value, "\"%!^&|<>\r\n"):
			return f, fmt.Errorf("the value of {%s} has a character that cmd.exe would not take as text", name)
		case escape.ShellWord(value) == value, runtime.GOOS == "windows" && place == doubleQuoted:
		case runtime.GOOS == "windows":
			word = `"` + value + `"`
		case place == unsafe:
			return f, fmt.Errorf("the value of {%s} needs quotes, and its mark is in a here-document, or in a command that does not parse", name)
		case place == singleQuoted:
			word = `'"$` + variable + `"'`
		default:
			word = "${" + variable + `+"$` + variable + `"}`
		}
		if strings.Contains(word, variable) && !slices.Contains(f.Used, name) {
			// Empty quotes after each brace keep a value from being taken for a mark, such as {port}.
			fmt.Fprintf(&variables, "%s=%s; ", variable, strings.ReplaceAll(escape.ShellWord(value), "{", "{''"))
		}
		f.Used = append(f.Used, name)
		text.WriteString(command[done:at[0]] + word)
		done = at[1]
	}
	f.Text = variables.String() + text.String() + command[done:]
	return f, nil
}

// Show returns a command with its values in sight. It is to be searched, and not run.
func Show(command string, values map[string]string) string {
	return markOrVariable.ReplaceAllStringFunc(command, func(mark string) string {
		if _, value, found := lookUp(values, mark); found {
			return escape.ShellWord(value)
		}
		return mark
	})
}

// A place says how the shell reads some part of a command.
type place int

const (
	bare place = iota
	singleQuoted
	doubleQuoted
	comment
	unsafe // quotes have no effect there, or it is not known which they have
)

// placesIn returns the place of each offset in a command.
func placesIn(command string) func(offset int) place {
	words := markOrVariable.ReplaceAllStringFunc(command, func(mark string) string { // a brace would not parse in a sum
		if strings.HasPrefix(mark, "$") {
			return mark
		}
		return strings.Repeat("_", len(mark))
	})
	tree, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(words), "")
	return func(offset int) (p place) {
		if err != nil {
			return unsafe
		}
		holds := func(n syntax.Node) bool { return n.Pos().Offset() <= uint(offset) && uint(offset) < n.End().Offset() }
		for node := range syntax.Preorder(tree) { // so the innermost comes last
			if r, ok := node.(*syntax.Redirect); ok && r.Hdoc != nil && holds(r.Hdoc) {
				return unsafe
			}
			if !holds(node) {
				continue
			}
			switch node.(type) {
			case *syntax.SglQuoted:
				p = singleQuoted
			case *syntax.DblQuoted:
				p = doubleQuoted
			case *syntax.Comment:
				p = comment
			}
		}
		return p
	}
}
