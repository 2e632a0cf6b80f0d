package settings

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	_ "github.com/tarebench/tare/clients" // whose files name the pathways

	"github.com/tarebench/tare/config"
)

// TestManual keeps docs/settings.md equal to the definition.
func TestManual(t *testing.T) {
	preface, err := os.ReadFile("testdata/preface.md")
	require.NoError(t, err)
	want, path := unixLines(preface)+manualTables(), Path("docs/settings.md")

	// Updating baselines across ./... must not rewrite the manual as well.
	update, _ := parseBool(os.Getenv(Env("update")))
	if update && strings.Contains(flag.Lookup("test.run").Value.String(), t.Name()) {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o666))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, unixLines(got), "docs/settings.md is stale; refresh it with: TARE_UPDATE=1 go test ./internal/settings -run TestManual")
}

func unixLines(text []byte) string { return strings.ReplaceAll(string(text), "\r\n", "\n") }

func manualTables() string {
	var b strings.Builder
	common := define(setting{typ: reflect.TypeFor[config.Common]()})
	table := func(title, intro string, d definition, skip definition) {
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\n| Name | Go field | Default | Range | Meaning |\n| --- | --- | --- | --- | --- |\n", title, intro)
		for _, s := range d {
			if _, ok := skip.find(s.name); !ok {
				fmt.Fprintf(&b, "| `%s` | `%s` | %s | %s | %s |\n", s.name, s.field, manualDefault(s), manualRange(s), s.help)
			}
		}
	}
	table("Every check", "These are fields of both `fidelity.Settings(t)` and `gates.Settings(t)`.", common, nil)
	table("Preflight", "These are fields of `fidelity.Settings(t)`, for the checks that judge the harness.", preflightSettings(), common)
	table("Gates", "These are fields of `gates.Settings(t)`, for the checks that judge a server. "+
		"The `tts.` and `stt.` settings are shared with the preflight: one value serves both.", gatesSettings(), common)
	return b.String()
}

func manualDefault(s setting) string {
	v, _ := s.parse("")
	if text := s.format(v); text != "" {
		return "`" + text + "`"
	}
	return "unset"
}

func manualRange(s setting) string {
	switch {
	case s.typ.Kind() == reflect.Bool:
		return "true, false"
	case s.typ.Kind() == reflect.Slice && s.allowed() != "":
		return "each " + s.allowed()
	case s.tag.Get("path") == "true":
		return "a path"
	case s.tag.Get("secret") == "url":
		return "a URL"
	}
	return s.allowed()
}
