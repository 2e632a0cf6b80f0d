package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	_ "github.com/tarebench/tare/internal/ground/settings"
)

func call(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	status = run(t.Context(), args, &out, &errs)
	return status, out.String(), errs.String()
}

func TestHelpVersionAndCompletion(t *testing.T) {
	for args, want := range map[string]string{
		"":                "Available Commands",
		"--help":          "compare",
		"compare --help":  "exit status",
		"--version":       `^tare version \S+, commit \w+`,
		"completion bash": "__start_tare",
		"__complete comp": "compare",
	} {
		status, stdout, _ := call(t, strings.Fields(args)...)
		assert.Zero(t, status, args)
		assert.Regexp(t, want, stdout, args)
	}
}

func TestWrongCallExits2(t *testing.T) {
	for args, want := range map[string]string{
		"compar":             "Did you mean",
		"completion nosuch":  "nosuch",
		"--nope":             "unknown flag: --nope",
		"compare a":          "usage: tare compare BEFORE AFTER",
		"compare a \x1b[2Jb": `\x1b[2Jb`,
	} {
		status, stdout, stderr := call(t, strings.Fields(args)...)
		assert.Equal(t, 2, status, args)
		assert.Empty(t, stdout, args)
		assert.Contains(t, stderr, want, args)
	}
}
