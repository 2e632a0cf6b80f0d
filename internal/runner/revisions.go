package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/settings"
)

// Revisions are those that a run builds its servers from.
type Revisions struct {
	Candidate, Reference git.Revision

	// AsRecorded takes the working tree's submodules at the commits that HEAD records, since git bisect leaves them behind.
	AsRecorded bool
}

// Complete finds those that are unset: the working tree, and the commit that against names, if it names one.
func (r Revisions) Complete(ctx context.Context, c config.Common, against string) (Revisions, error) {
	if r.Candidate.Commit == "" {
		repo, err := git.Open(ctx, ".")
		if err != nil {
			return r, fmt.Errorf("server.build and against_revision need the server's git repository as the working folder: %w", err)
		}
		r.Candidate, err = repo.WorkingTree(ctx, ownFiles(repo, c), !r.AsRecorded)
		if err != nil {
			return r, fmt.Errorf("the working tree cannot be read: %w", err)
		}
	}
	if r.Reference.Commit != "" || against == "" {
		return r, nil
	}
	commit, err := r.Candidate.Repo.Resolve(ctx, against)
	if err != nil {
		return r, fmt.Errorf("against_revision: %w", err)
	}
	r.Reference = git.Revision{Repo: r.Candidate.Repo, Commit: commit}
	return r, nil
}

// ownFiles finds what belongs to tare and not to the server: its settings, its golden files, any folder of results, and logs.
func ownFiles(repo git.Repo, c config.Common) git.Filter {
	is := func(path, other string) bool {
		a, _ := os.Stat(path) // what is not there is the same as nothing
		b, _ := os.Stat(other)
		return os.SameFile(a, b)
	}
	isOutput := func(path string) bool {
		info, _ := os.Stat(path)
		return slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(f *os.File) bool {
			output, _ := f.Stat()
			return os.SameFile(info, output)
		})
	}
	hasResults := func(dir string) bool {
		_, noPage := os.Stat(filepath.Join(dir, PageFile))
		_, noBench := os.Stat(filepath.Join(dir, benchFile))
		return noPage == nil && noBench == nil || is(dir, settings.Path(c.OutputDir))
	}
	return func(path string, tracked bool) bool {
		name := filepath.Base(path)
		if !tracked && (filepath.Ext(name) == ".log" || name == "nohup.out") {
			return true
		}
		mayBeAResult := !tracked || slices.Contains([]string{PageFile, SummaryFile, benchFile, "results.csv", "history.json", "bisect.json"}, name)
		for dir := filepath.Dir(path); mayBeAResult && len(dir) > len(repo.Root); dir = filepath.Dir(dir) {
			if hasResults(dir) {
				return true
			}
		}
		inBaselines := is(filepath.Dir(filepath.Dir(path)), settings.Path(c.BaselineDir))
		return inBaselines && (baseline.IsFileName(path) || strings.HasPrefix(name, ".")) || is(path, settings.Path(c.Config)) || isOutput(path)
	}
}

// heads holds the label of HEAD for each set of a run's own folders, since asking git takes a while.
var heads sync.Map

// headLabel is empty outside a repository, and where there is no git.
func headLabel(c config.Common) string {
	dir, _ := os.Getwd()
	key := [...]string{dir, c.OutputDir, c.BaselineDir, c.Config}
	if label, known := heads.Load(key); known {
		return label.(string)
	}
	label := ""
	if repo, err := git.Open(context.Background(), "."); err == nil {
		label, _ = repo.Head(context.Background(), ownFiles(repo, c))
	}
	heads.Store(key, label)
	return label
}

// ReadResults is report.ReadAll, with each run's place in the history of the repository that holds the working folder.
func ReadResults(dir string) ([]*report.Report, error) {
	runs, err := report.ReadAll(dir)
	var labels []string
	for _, r := range runs {
		labels = append(labels, r.Commit)
	}
	slices.Sort(labels)
	labels = slices.Compact(labels)
	if len(labels) < 2 {
		return runs, err
	}
	places, _ := git.Repo{Root: "."}.Places(context.Background(), labels) // with none, time gives the order
	for _, r := range runs {
		r.Place = places[r.Commit]
	}
	return runs, err
}
