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

func pages(t *testing.T) []string {
	docs, err := filepath.Glob(testsupport.Path("docs", "*.md"))
	require.NoError(t, err)
	return append(docs, testsupport.Path("README.md"), testsupport.Path("CONTRIBUTING.md"))
}

var (
	link      = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, m := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			_, err := os.Stat(target)
			if !assert.NoError(t, err, page) || m[2] == "" {
				continue
			}
			var anchors []string
			for _, h := range heading.FindAllStringSubmatch(read(t, target), -1) {
				anchors = append(anchors, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, m[2], "%s links to %s", page, m[0])
		}
	}
}

var (
	// A command ends at the end of its line or code span, or where the shell's own syntax goes on.
	command  = regexp.MustCompile("(?m)(?:^ *|`|run: |exec |\\{ )(tare (?:run|mock|merge|compare)\\b[^`\n#;|]*)")
	quoted   = regexp.MustCompile(`'[^']*'`)
	flagName = regexp.MustCompile(` --([\w.-]+)`)
)

func TestCommandsHaveRealFlags(t *testing.T) {
	u := testsupport.NewUser(t)
	help := map[string]string{}
	for _, name := range []string{"run", "mock", "merge", "compare"} {
		help[name] = u.Tare(name, "--help").Output
	}
	found := 0
	for _, page := range pages(t) {
		for _, m := range command.FindAllStringSubmatch(strings.ReplaceAll(read(t, page), "\\\n", " "), -1) {
			found++
			for _, flag := range flagName.FindAllStringSubmatch(quoted.ReplaceAllString(m[1], ""), -1) {
				known := slices.Contains(strings.Fields(help[strings.Fields(m[1])[1]]), "--"+flag[1])
				assert.True(t, known, "%s has --%s in: %s", page, flag[1], m[1])
			}
		}
	}
	assert.Greater(t, found, 40)
}

func TestTheSettingsForAGPULoad(t *testing.T) {
	file := filepath.Join(t.TempDir(), "gpu.yaml")
	require.NoError(t, os.WriteFile(file, []byte(blocks(read(t, testsupport.Path("docs", "choosing.md")), "yaml")[0]), 0o600))
	loaded, err := settings.Load(map[string]string{"config": file}, "--")
	require.NoError(t, err)
	assert.Equal(t, 64, *loaded.Gates.Serving.Concurrency)
}
