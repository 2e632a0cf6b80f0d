package git

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Commit is one step of a history.
type Commit struct {
	Hash    string
	Subject string
	Parents []string
	Reverts []string // the commits that its message says it does
}

var revertLine = regexp.MustCompile(`(?m)^This reverts commit ([0-9a-f]{40,})`)

// Path returns the commits from one to a descendant of it, with both, each a parent of the next. It keeps
// to first parents where it can, so a merged branch is one step.
func (r Repo) Path(ctx context.Context, from, to string) ([]Commit, error) {
	between, err := r.commits(ctx, "--ancestry-path", from+".."+to)
	if err != nil {
		return nil, err
	}
	first, err := r.commits(ctx, "-1", from)
	if err != nil {
		return nil, err
	}
	byHash := map[string]Commit{}
	for _, c := range append(between, first...) {
		byHash[c.Hash] = c
	}
	if _, descends := byHash[to]; !descends {
		return nil, r.lacks(ctx, fmt.Sprintf("%s is not an ancestor of %s", Short(from), Short(to)))
	}
	path := []Commit{byHash[to]}
	for c := path[0]; c.Hash != from; path = append(path, c) {
		i := slices.IndexFunc(c.Parents, func(parent string) bool { return byHash[parent].Hash != "" })
		c = byHash[c.Parents[i]]
	}
	slices.Reverse(path)
	return path, nil
}

func (r Repo) commits(ctx context.Context, args ...string) (commits []Commit, err error) {
	out, err := r.output(ctx, slices.Concat([]string{"rev-list", "--format=%x00%H %P%n%s%n%b%x00"}, args, []string{"--"})...)
	for i, record := range strings.Split(out, "\x00") {
		if i%2 == 1 { // the others are git's own headings
			lines := strings.SplitN(record, "\n", 3)
			ids := strings.Fields(lines[0])
			c := Commit{Hash: ids[0], Subject: lines[1], Parents: ids[1:]}
			for _, match := range revertLine.FindAllStringSubmatch(lines[2], -1) {
				c.Reverts = append(c.Reverts, match[1])
			}
			commits = append(commits, c)
		}
	}
	return commits, err
}

// Places numbers the revisions that git knows by their labels, from 1, so that none comes before its parent.
func (r Repo) Places(ctx context.Context, labels []string) (map[string]int, error) {
	var names strings.Builder
	for _, label := range labels {
		fmt.Fprintln(&names, lastingName(label)+"^{commit}")
	}
	find := r.command(ctx, "cat-file", "--batch-check=%(objectname)")
	find.Stdin = strings.NewReader(names.String())
	out, err := run(find)
	if err != nil {
		return nil, err
	}
	labelsOf, hashes := map[string][]string{}, ""
	for i, line := range slices.Collect(strings.Lines(out)) {
		if hash := strings.TrimSpace(line); isHash.MatchString(hash) { // and not "… missing"
			labelsOf[hash] = append(labelsOf[hash], labels[i])
			hashes += line
		}
	}
	list := r.command(ctx, "rev-list", "--date-order", "--reverse", "--stdin")
	list.Stdin = strings.NewReader(hashes)
	out, err = run(list)
	places := map[string]int{}
	for i, hash := range strings.Fields(out) {
		for _, label := range labelsOf[hash] {
			places[label] = i + 1
		}
	}
	return places, err
}
