package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/settings"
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
		"--version":       `^tare version \S+\n$`,
		"completion bash": "__start_tare",
		"__complete comp": "compare",

		"run --help":                  `(?s)The server:\n.*--url url.*Group ttft:\n.*--ttft.repeats number +Samples of each length in a round. \(default 12\)`,
		"__complete run ttft/":        "ttft/warm",
		"__complete run --serving.pa": "--serving.pathway",
		"__complete run --clock t":    "tuned\nportable",
	} {
		status, stdout, _ := call(t, strings.Fields(args)...)
		assert.Zero(t, status, args)
		assert.Regexp(t, want, stdout, args)
	}
}

func TestWrongCallExits2(t *testing.T) {
	for args, want := range map[string]string{
		"compar":                             "Did you mean",
		"completion nosuch":                  "nosuch",
		"--nope":                             "unknown flag: --nope",
		"run --ulr x":                        "did you mean --url?",
		"run -tare.api_key=hunter2":          "unknown flag -tare.api_key; did you mean --api_key?",
		"run tfft":                           `"tfft" is not a check: want one of preflight, ttft, serving`,
		"run ttft/tepid":                     "want one of cold, warm",
		"run serving/cold":                   "serving has no subtests",
		"run ttft paired":                    "paired would measure nothing: set against",
		"run preflight/chat --check-text no": "check_text is false",
		"run --ttft.repeats 0":               "--ttft.repeats: ttft.repeats: 0 is out of range",
		"run --timeout=-1s":                  "--timeout is negative",
		"compare a":                          "usage: tare compare BEFORE AFTER",
		"compare a \x1b[2Jb":                 `\x1b[2Jb`,
	} {
		status, stdout, stderr := call(t, strings.Fields(args)...)
		assert.Equal(t, 2, status, args)
		assert.Empty(t, stdout, args)
		assert.Contains(t, stderr, want, args)
	}
}

func TestVersionNamesTheCommit(t *testing.T) {
	const revision = "5bf6e62fff16571b1231577f33e7a857b2b0d6c7"
	assert.Equal(t, "v1.2.0+5bf6e62fff16", withRevision("v1.2.0", revision))
	assert.Equal(t, "v0.0.0-20261225111059-5bf6e62fff16+dirty", withRevision("v0.0.0-20261225111059-5bf6e62fff16+dirty", revision))
	assert.Equal(t, "v1.2.0", withRevision("v1.2.0", ""))
}

func TestEverySettingIsAFlagOfRun(t *testing.T) {
	_, help, _ := call(t, "run", "--help")
	for _, d := range settings.Describe() {
		assert.Contains(t, help, "--"+d.Name+" ")
	}
}
