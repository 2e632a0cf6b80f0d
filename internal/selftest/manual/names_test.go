package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
	"github.com/tarebench/tare/internal/settings"
)

func settingNames() (names []string) {
	for _, s := range settings.Describe() {
		names = append(names, s.Name)
	}
	return append(names, settings.VarPrefix+"np", settings.VarPrefix+"gpus") // those of the manual's examples
}

var (
	// A command ends at the end of its line or code span, or where the shell's own syntax goes on.
	command  = regexp.MustCompile("(?m)(?:^ *|`|run: |exec |\\{ |go run \\./cmd/)tare ((?:run|mock|merge|compare|bisect|history)\\b[^`\n#;|]*)")
	quoted   = regexp.MustCompile(`'[^']*'`)
	flagName = regexp.MustCompile(` (--?[a-z][\w.-]*)`)
	codeSpan = regexp.MustCompile("`([^`\n]+)`")
)

func TestCommandsHaveRealFlagsAndChecks(t *testing.T) {
	u := testsupport.NewUser(t)
	help := map[string][]string{}
	for _, name := range []string{"run", "mock", "merge", "compare", "bisect", "history"} {
		help[name] = regexp.MustCompile(`[\w.-]+`).FindAllString(u.Tare(name, "--help").Output, -1)
	}
	checkNames := regexp.MustCompile(`^run((?: [a-z][\w/-]*)+)`)
	found := 0
	for _, page := range pagesAndExamples(t) {
		for _, line := range captures(command, strings.ReplaceAll(read(t, page), "\\\n", " ")) {
			found++
			words := captures(flagName, quoted.ReplaceAllString(line, ""))
			for _, checks := range captures(checkNames, line) {
				words = append(words, strings.Fields(strings.ReplaceAll(checks, "/", " "))...)
			}
			for _, word := range words {
				assert.True(t, slices.Contains(help[strings.Fields(line)[0]], word), "%s has %s in: tare %s", page, word, line)
			}
		}
	}
	assert.Greater(t, found, 40)
}

func TestVariablesAndTestFlagsAreSettings(t *testing.T) {
	known := []string{"TARE_BINARY"} // an argument in the usage of sandbox.sh
	for _, name := range settingNames() {
		known = append(known, settings.Env(name), "-tare."+name)
	}
	spelling := regexp.MustCompile(`(\bTARE_[A-Z0-9_]+|\B-tare\.[\w.]*\w)`)
	found := 0
	for _, page := range pagesAndExamples(t) {
		for _, name := range captures(spelling, read(t, page)) {
			found++
			assert.True(t, slices.Contains(known, name), "%s names %s", page, name)
		}
	}
	assert.Greater(t, found, 30)
}

func TestNamesInAGroupAreSettings(t *testing.T) {
	names := settingNames()
	opensASetting := func(prefix string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name+".", prefix+".") })
	}
	dotted := regexp.MustCompile(`^(?:--)?([a-z]+\.[a-z0-9_.]*)(?:$|[ =:])`)
	found := 0
	for _, page := range pages(t) {
		for _, span := range captures(codeSpan, prose(read(t, page))) {
			for _, name := range captures(dotted, span) {
				group, _, _ := strings.Cut(name, ".")
				if !opensASetting(group) || group == "config" || strings.HasSuffix(name, ".go") {
					continue
				}
				found++
				name = strings.TrimSuffix(name, ".log") // a server's log is named for its setting
				assert.True(t, opensASetting(strings.TrimSuffix(name, ".")), "%s names %s", page, span)
			}
		}
	}
	assert.Greater(t, found, 100)
}

// A name with an underscore is a setting, a metric or a member of a file or a protocol. The product's code has each of those.
func TestNamesWithUnderscoresAreInTheCode(t *testing.T) {
	word := regexp.MustCompile(`\w+`)
	bare := strings.NewReplacer("_", "").Replace // as the readers of files match a column
	known := map[string]bool{}
	for _, file := range files(t, `\.go$`) {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		for _, name := range word.FindAllString(read(t, file), -1) {
			known[bare(name)] = true
		}
	}
	snakeCase := regexp.MustCompile(`^(?:--)?([a-z][a-z0-9]*(?:_[a-z0-9]+)+)$`)
	for _, page := range pages(t) {
		if page == "docs/other-tools.md" { // it has their names too
			continue
		}
		for _, span := range captures(codeSpan, prose(read(t, page))) {
			for _, name := range captures(snakeCase, span) {
				assert.True(t, known[bare(name)], "%s names %s", page, name)
			}
		}
	}
}

func TestTasksExist(t *testing.T) {
	tasks := captures(regexp.MustCompile(`(?m)^  ([\w:-]+):$`), read(t, "Taskfile.yml"))
	call := regexp.MustCompile("(?m)(?:^|`|^\\w+=\\S+ )task ([a-z][\\w:-]*)")
	for _, page := range pages(t) {
		assert.Subset(t, tasks, captures(call, read(t, page)), page)
	}
}

func TestYAMLSettingsLoad(t *testing.T) {
	found := 0
	for _, page := range pages(t) {
		for _, block := range blocks(read(t, page), "yaml") {
			if strings.HasPrefix(block, "- ") { // a step of a workflow
				continue
			}
			found++
			file := filepath.Join(t.TempDir(), "tare.yaml")
			require.NoError(t, os.WriteFile(file, []byte(block), 0o600))
			_, err := settings.Load(map[string]string{"config": file}, "--")
			assert.NoError(t, err, page)
		}
	}
	assert.Positive(t, found)
}
