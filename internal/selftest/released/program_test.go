package released_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// TestProgram builds a user's program as a binary of its own, since the checks that
// it calls skip under -short.
func TestProgram(t *testing.T) {
	t.Parallel()
	program := testsupport.TestBinary(t, "./testdata/released/program")
	t.Run("passes", func(t *testing.T) {
		u := first.newUser(t, "results", "shards")
		result := u.Run(u.Command(program))
		assert.Zero(t, result.Status, result.Output)
	})
	for name, s := range spellings(t) {
		t.Run("settings from "+name, func(t *testing.T) {
			u := first.newUser(t)
			u.Env = append(u.Env, s.env...)
			writeText(t, filepath.Join(u.Dir, "tare.yaml"), s.yaml)
			result := u.Run(u.Command(program, append([]string{"-test.run=TestWriteSettings"}, s.flags...)...))
			require.Zero(t, result.Status, result.Output)
			for _, rel := range releases {
				assertKeeps(t, readText(t, rel.stored("settings", s.want)), readText(t, u.Dir, "settings.json"), s.except...)
			}
		})
	}
}

// A spelling is one way to give settings.
type spelling struct {
	flags, env []string
	yaml       string   // the text of tare.yaml
	want       string   // the file with the fields that the release made of them
	except     []string // paths in it that differ
}

// spellings gives every setting of the first release a value that is not its default, in each way.
func spellings(t *testing.T) map[string]spelling {
	var flags, env []string
	names := []string{"config"} // which the spellings in YAML use
	dotted := map[string]any{}
	nested := map[string]any{}
	for _, line := range readLines(t, testsupport.Path("testdata", "released", "inputs", "settings.txt")) {
		name, value, _ := strings.Cut(line, "=")
		names = append(names, name)
		flags = append(flags, "-tare."+line)
		env = append(env, "TARE_"+strings.ToUpper(strings.ReplaceAll(name, ".", "_"))+"="+value)
		scalar := &yaml.Node{Kind: yaml.ScalarNode, Value: value} // a number stays unquoted
		dotted[name] = scalar
		nest(nested, name, scalar)
	}
	require.Empty(t, missing(readLines(t, first.stored("help", "settings.txt")), names), "inputs/settings.txt must have every setting")

	config := []string{".fidelity.config", ".gates.config"}
	return map[string]spelling{
		"defaults":     {want: "defaults.json"},
		"flags":        {want: "given.json", flags: flags},
		"variables":    {want: "given.json", env: env},
		"dotted YAML":  {want: "given.json", yaml: yamlText(t, dotted), flags: []string{"-tare.config=tare.yaml"}, except: config},
		"nested YAML":  {want: "given.json", yaml: yamlText(t, nested), env: []string{"TARE_CONFIG=tare.yaml"}, except: config},
		"Veeksha YAML": {want: "veeksha.json", flags: []string{"-tare.config=inputs/veeksha.yaml"}},
	}
}

// nest puts value in group, with a level for each part of a dotted name.
func nest(group map[string]any, name string, value any) {
	head, rest, isGroup := strings.Cut(name, ".")
	if !isGroup {
		group[name] = value
		return
	}
	if group[head] == nil {
		group[head] = map[string]any{}
	}
	nest(group[head].(map[string]any), rest, value)
}

func yamlText(t *testing.T, settings map[string]any) string {
	data, err := yaml.Marshal(settings)
	require.NoError(t, err)
	return string(data)
}
