//go:build unix

package shell_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/tarebench/tare/internal/settings" // for its flags
	"github.com/tarebench/tare/internal/shell"
)

func run(t *testing.T, command string, values map[string]string) string {
	t.Helper()
	filled, err := shell.Fill(command, values)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", strings.ReplaceAll(filled.Text, "{port}", "80"))
	cmd.Dir = t.TempDir()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, filled.Text)
	made, err := os.ReadDir(cmd.Dir)
	require.NoError(t, err)
	assert.Empty(t, made, filled.Text)
	return string(out)
}

func TestAValueIsOneWordOfTextInAnyQuotes(t *testing.T) {
	values := []string{"4", "", "a  b", "it's", `say "x"`, "$(touch f)", "`touch f`", "; touch f #", "*", "~", `\`, "$HOME", "a\nb", "{port}", "{x}", `{"a":1,"b":[2]}`, "é"}
	for _, word := range []string{
		`a{x}z`, `"a{x}z"`, `'a{x}z'`, `a"$(printf %s '{x}z')"`, `"$(printf %s a{x}z)"`, `"$(printf %s "a{x}z")"`, "\"`printf %s a{x}z`\"", `a"{X}"z`,
	} {
		for _, value := range values {
			got := run(t, "# it's a comment\nprintf '[%s]' \\' \"'\" "+word, map[string]string{"x": value})
			assert.Equal(t, "['][']"+"[a"+value+"z]", got, word)
		}
	}
	assert.Equal(t, "[][a b][a b]", run(t, "printf '[%s]' {x} {y} {y}", map[string]string{"x": "", "y": "a b"}))
}

func TestTheShellKeepsItsOwnBraces(t *testing.T) {
	values := map[string]string{"max_seqs": "4", "other": "a b"}
	assert.Equal(t, "8192 own {print} a b\n", run(t, `max_seqs=own; echo $(( {max-seqs} * 2048 )) ${max_seqs} '{print}' {other}`, values))

	filled, err := shell.Fill(`serve {max_seqs} {b} '{c}' "{d}" # {e}`, values)
	require.NoError(t, err)
	assert.Equal(t, []string{"max_seqs"}, filled.Used)
	assert.Equal(t, []string{"b"}, filled.Unknown)
}

func TestAValueIsRefusedWhereQuotesCannotHoldIt(t *testing.T) {
	for _, command := range []string{"cat <<'END'\n{x}\nEND", "serve {x} '"} {
		_, err := shell.Fill(command, map[string]string{"x": "a b"})
		assert.ErrorContains(t, err, "{x} needs quotes")
	}
	assert.Equal(t, "4\n", run(t, "cat <<'END'\n{x}\nEND", map[string]string{"x": "4"}))
}
