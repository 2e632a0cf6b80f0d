package settings

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/tarebench/tare/internal/escape"
)

// flagPrefix opens the name of each flag of a test binary.
const flagPrefix = "tare."

func init() {
	if !testing.Testing() {
		return
	}
	// The flag package would exit in the same way a moment later, but with pages
	// of usage in place of the name that was meant.
	if err := checkFlagNames(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	for _, s := range known() {
		usage := s.help
		if def := s.tag.Get("default"); def != "" {
			usage += " (default " + def + ")"
		}
		flag.Var(&flagValue{isBool: s.typ.Kind() == reflect.Bool}, flagPrefix+s.name, usage)
	}
	for _, name := range VarFlags(os.Args[1:], flagPrefix) {
		flag.Var(&flagValue{}, flagPrefix+name, "One of "+varsName)
	}
}

func checkFlagNames(args []string) error {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		arg, _, hasValue := strings.Cut(arg, "=")
		name, ours := strings.CutPrefix(strings.TrimLeft(arg, "-"), flagPrefix)
		s, ok := known().find(name)
		switch {
		case !ours || !strings.HasPrefix(arg, "-"):
		case !ok:
			return fmt.Errorf("unknown flag %s; did you mean -%s%s?", escape.Line(arg), flagPrefix, known().nearest(name))
		case s.typ.Kind() == reflect.Bool && !hasValue && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			// The flag package would take it for true, whatever the word, and drop every flag after it.
			return fmt.Errorf("%[1]s is followed by a word that is no flag: write %[1]s=true or %[1]s=false, and put packages before it", arg)
		}
	}
	return nil
}

// checkNoneDropped finds a flag of ours among the arguments that the flag package left unread.
func checkNoneDropped(unread []string) error {
	for _, arg := range unread {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") && strings.HasPrefix(strings.TrimLeft(name, "-"), flagPrefix) {
			return fmt.Errorf("%s was not read, because a word that is no flag comes before it: quote a value that has spaces", escape.Line(name))
		}
	}
	return nil
}

// A flagValue takes any text and shows none. Load judges it, because the flag
// package would print a refused value, and that may be a secret.
type flagValue struct {
	text   string
	isBool bool
}

func (f *flagValue) String() string   { return "" }
func (f *flagValue) IsBoolFlag() bool { return f.isBool }

func (f *flagValue) Set(text string) error {
	f.text = text
	return nil
}

// LoadInTest is [Load] with the -tare.* flags of this test binary.
func LoadInTest() (Loaded, error) {
	loaded, err := Load(testFlags(), "-"+flagPrefix)
	return loaded, errors.Join(checkNoneDropped(flag.Args()), err)
}

func testFlags() map[string]string {
	flags := map[string]string{}
	flag.Visit(func(f *flag.Flag) {
		if v, ok := f.Value.(*flagValue); ok {
			flags[strings.TrimPrefix(f.Name, flagPrefix)] = v.text
		}
	})
	return flags
}
