// Package manual_test follows the manual as a reader does.
package manual_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestMain(m *testing.M) { testsupport.Main(m) }

// repository takes names with forward slashes, from the module's root.
var repository = os.DirFS(testsupport.Path())

// notOurs are the folders of tools, of results and of earlier releases.
var notOurs = []string{".git", ".tools", "bin", "dist", "tare-report", "testdata/released"}

var allFiles = sync.OnceValues(func() (names []string, err error) {
	err = fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			names = append(names, name)
		case slices.Contains(notOurs, name):
			return fs.SkipDir
		}
		return nil
	})
	return names, err
})

// files returns the repository's files whose names match a regular expression.
func files(t *testing.T, pattern string) []string {
	all, err := allFiles()
	require.NoError(t, err)
	matches := regexp.MustCompile(pattern).MatchString
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !matches(name) })
	require.NotEmpty(t, names, pattern)
	return names
}

func pages(t *testing.T) []string { return files(t, `^(README|CONTRIBUTING|docs/.*)\.md$`) }

// pagesAndExamples returns the pages, and the files that users copy or run.
func pagesAndExamples(t *testing.T) []string {
	return append(pages(t), files(t, `^(examples|deploy|testdata/settings)/`)...)
}

func read(t *testing.T, name string) string {
	data, err := fs.ReadFile(repository, path.Clean(name))
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// captures returns the first group of every match.
func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, m := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

// blocks returns the fenced blocks of one language.
func blocks(page, language string) []string {
	return captures(regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```"), page)
}

var fenced = regexp.MustCompile("(?ms)^```.*?^```")

// prose returns a page without its fenced blocks.
func prose(page string) string { return fenced.ReplaceAllString(page, "") }

// slowdownBeyondStalls has a long prompt and a wide floor, so that a prefill four
// times slower is beyond the limit, and a stall is not.
var slowdownBeyondStalls = []string{"TARE_TTFT_PROMPT_LENGTHS=256,8192", "TARE_TTFT_REPEATS=3", "TARE_TTFT_NOISE_FLOOR_MS=150"}

func verdicts(reports []*report.Report) (all []report.Verdict) {
	for _, r := range reports {
		all = append(all, r.Verdict)
	}
	return all
}
