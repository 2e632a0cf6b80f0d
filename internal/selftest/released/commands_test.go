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

func flagsIn(help string) map[string]commandFlag {
	flags := map[string]commandFlag{}
	for _, m := range flagLine.FindAllStringSubmatch(help, -1) {
		flags[m[2]] = commandFlag{short: m[1], takesValue: m[3] != "", defaultValue: m[4]}
	}
	return flags
}

func TestCommandsKeepTheirFlags(t *testing.T) {
	t.Parallel()
	u := testsupport.NewUser(t)
	for _, command := range []string{"mock", "compare", "merge"} {
		released := flagsIn(readText(t, stored("help", command+".txt")))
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
}

func TestTestsKeepTheirNames(t *testing.T) {
	t.Parallel()
	present := strings.Fields(testsupport.NewUser(t).Test("", "-test.list=.").Output)
	assert.Empty(t, missing(readLines(t, stored("help", "tests.txt")), present))
}
