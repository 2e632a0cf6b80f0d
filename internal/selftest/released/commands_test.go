package released_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// A commandFlag is a line of a command's help.
type commandFlag struct {
	short        string
	takesValue   bool
	defaultValue string
}

var flagLine = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--\S+)( \S+)?  .*?(?:\(default "?(.*?)"?\))?$`)

var wrapped = regexp.MustCompile(`\n {12,}`)

func flagsIn(help string) map[string]commandFlag {
	flags := map[string]commandFlag{}
	for _, m := range flagLine.FindAllStringSubmatch(wrapped.ReplaceAllString(help, " "), -1) {
		flags[m[2]] = commandFlag{short: m[1], takesValue: m[3] != "", defaultValue: m[4]}
	}
	return flags
}

func TestCommandsKeepTheirFlags(t *testing.T) {
	eachRelease(t, func(t *testing.T, rel release) {
		u := testsupport.NewUser(t)
		for _, command := range commands[rel] {
			released := flagsIn(readText(t, rel.stored("help", command+".txt")))
			require.NotEmpty(t, released)
			present := flagsIn(u.Tare(command, "--help").Output)
			for name, was := range released {
				now, found := present[name]
				if was.short == "" {
					now.short = "" // one may be added
				}
				assert.True(t, found, "tare %s has lost %s", command, name)
				assert.Equal(t, was, now, "tare %s %s", command, name)
			}
		}
	})
}

var commands = map[release][]string{
	first:  {"mock", "compare", "merge"},
	second: {"run", "mock", "compare", "merge"},
}

func TestTestsAndSettingsKeepTheirNames(t *testing.T) {
	t.Parallel()
	u := testsupport.NewUser(t)
	tests := strings.Fields(u.Test("", "-test.list=.").Output)
	var settings []string
	for _, m := range regexp.MustCompile(`(?m)^  -tare\.(\S+)`).FindAllStringSubmatch(u.Test("", "-h").Output, -1) {
		settings = append(settings, m[1])
	}
	for _, rel := range releases {
		assert.Empty(t, missing(readLines(t, rel.stored("help", "tests.txt")), tests), rel)
		assert.Empty(t, missing(readLines(t, rel.stored("help", "settings.txt")), settings), rel)
	}
}
