package manual_test

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	localLink   = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	htmlComment = regexp.MustCompile(`<!--.*-->`)
	notInSlug   = regexp.MustCompile(`[^a-z0-9 _-]`)
)

// links returns where a page's links lead, from the module's root and with their anchors.
func links(t *testing.T, page string) (targets []string) {
	for _, target := range captures(localLink, prose(read(t, page))) {
		if strings.HasPrefix(target, "#") {
			target = path.Base(page) + target
		}
		targets = append(targets, path.Join(path.Dir(page), target))
	}
	return targets
}

func anchors(page string) (slugs []string) {
	for _, title := range captures(heading, prose(page)) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title), ""), " ", "-"))
	}
	return slugs
}

// assertExists checks a path of the repository, which may end in an anchor.
func assertExists(t *testing.T, target, namedIn string) {
	t.Helper()
	name, anchor, _ := strings.Cut(target, "#")
	_, err := fs.Stat(repository, path.Clean(name))
	if assert.NoError(t, err, "%s names %s", namedIn, target) && anchor != "" {
		assert.Contains(t, anchors(read(t, name)), anchor, "%s names %s", namedIn, target)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range append(pages(t), files(t, `/README\.md$`)...) {
		for _, target := range links(t, page) {
			assertExists(t, target, page)
		}
	}
}

func TestEveryPageIsLinkedFromTheREADME(t *testing.T) {
	assert.Subset(t, links(t, "README.md"), files(t, `^docs/.*\.md$`))
}

func TestPagesThatCodeNamesExist(t *testing.T) {
	pageName := regexp.MustCompile(`(?:^|[^\w/])(docs/[\w-]+\.md(?:#[\w-]+)?)`)
	found := 0
	for _, file := range files(t, `\.(go|sh|ya?ml|html)$|^(deploy|\.ci)/`) {
		for _, target := range captures(pageName, read(t, file)) {
			found++
			assertExists(t, target, file)
		}
	}
	assert.Positive(t, found)
}

func TestPathsThatPagesNameExist(t *testing.T) {
	// A path starts at one of the repository's folders, or is a package as go takes it.
	repositoryPath := regexp.MustCompile("(?m)(?:^|[ `=])((?:\\./|(?:cmd|deploy|docs|examples|internal|scripts|testdata|\\.ci)/)[\\w./*-]*[\\w*])")
	madeByUsers := []string{"testdata/baselines"}
	found := 0
	for _, page := range append(pages(t), files(t, `^examples/`)...) {
		for _, name := range captures(repositoryPath, htmlComment.ReplaceAllString(read(t, page), "")) {
			if slices.Contains(madeByUsers, name) {
				continue
			}
			found++
			matches, err := fs.Glob(repository, path.Clean(name))
			assert.NoError(t, err)
			assert.NotEmpty(t, matches, "%s names %s", page, name)
		}
	}
	assert.Greater(t, found, 20)
}
