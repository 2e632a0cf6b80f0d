package baseline

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/atomicfile"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/textfile"
)

// recentRuns is how many runs a file keeps beside its anchor.
const recentRuns = 4

const restoreAdvice = "it was left as it is: restore it from version control, or delete it and record it again"

// A Store is a folder of golden files. The folder need not exist yet.
type Store struct{ Dir string }

// A MissingError says that there is no baseline to compare with.
type MissingError struct {
	Path string // where it would be

	// Differences says, a line each, how the nearest stored file of the same check
	// differs. It is empty if there is none.
	Differences []string
}

func (e *MissingError) Error() string {
	if len(e.Differences) == 0 {
		return "no baseline at " + e.Path
	}
	return fmt.Sprintf("no matching baseline at %s; the nearest differs: %s", e.Path, strings.Join(e.Differences, "; "))
}

// Path returns the file of k: <Dir>/<machine>/<check>-<scenario>-<model>-<hash>.json. The
// names are made safe for any file system, and the hash of the whole key keeps
// different keys apart.
func (s Store) Path(k Key) string {
	k = k.stored()
	return filepath.Join(s.Dir, folderName(k.Machine), k.fileName())
}

// Load returns the baseline of k. The error is a [*MissingError] if there is
// none, or only one that was computed by other formulas. Load creates nothing.
func (s Store) Load(k Key) (*File, error) {
	path := s.Path(k)
	f, err := s.read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, &MissingError{path, s.nearest(k.stored())}
	case err != nil:
		return nil, err
	case len(f.outdated()) > 0:
		return nil, &MissingError{path, f.outdated()}
	}
	return f, nil
}

// Require returns an error that calls f damaged, if some run of it lacks one of the
// series or has a sample of 0 in it.
func (s Store) Require(f *File, series ...string) error {
	for _, name := range series {
		for _, rounds := range f.History(name) {
			if len(rounds) == 0 || slices.Contains(slices.Concat(rounds...), 0) {
				return fmt.Errorf("the baseline %s: damaged: the series %q is missing from a run, or has a sample of 0; %s", s.Path(f.Key), name, restoreAdvice)
			}
		}
	}
	return nil
}

// Add stores run in the baseline of k, which it creates if need be. The file
// keeps its first run and the newest four others. Prompts that it already has
// stay as they are, since its runs were measured with them. The first run gains the
// series, Answers and Stages that it lacks, and keeps all that it has.
func (s Store) Add(k Key, prompts map[string]Prompt, run Run) error {
	return s.update(k, prompts, run, func(old, f *File) error {
		if how := old.outdated(); len(how) > 0 {
			return fmt.Errorf("cannot add to the baseline %s: %s; start it afresh with TARE_RESET=1", s.Path(k), strings.Join(how, "; "))
		}
		maps.Copy(f.Prompts, old.Prompts)
		f.Improved, f.ImprovedHost = old.Improved, old.ImprovedHost
		if len(old.Improved) > 0 {
			f.ImprovedCommit = old.Commit()
		}
		recent := slices.Concat(old.Runs[1:], f.Runs)
		f.Runs = slices.Concat([]Run{old.Runs[0].completedBy(run)}, recent[max(0, len(recent)-recentRuns):])
		return nil
	})
}

func (r Run) completedBy(later Run) Run {
	series := maps.Clone(later.Series)
	maps.Copy(series, r.Series)
	r.Series = series
	r.Stages = cmp.Or(r.Stages, later.Stages)
	if r.Answers == nil {
		r.Answers = later.Answers
	}
	return r
}

// Reset starts the baseline of k afresh, with run as its anchor.
func (s Store) Reset(k Key, prompts map[string]Prompt, run Run) error {
	return s.update(k, prompts, run, func(_, _ *File) error { return nil })
}

// Improve lowers the level of the baseline of k. Each series for which better
// returns rounds is from then on held to those, in place of the anchor's. It
// returns the names of those series.
func (s Store) Improve(k Key, better func(series string, history []Rounds) Rounds) (names []string, err error) {
	path := s.Path(k)
	unlock, err := lock(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer unlock()
	f, err := s.read(path)
	if err != nil {
		return nil, err
	}
	improved := map[string]Rounds{}
	maps.Copy(improved, f.Improved)
	for _, name := range slices.Sorted(maps.Keys(f.Runs[0].Series)) {
		if rounds := better(name, f.History(name)); rounds != nil {
			improved[name], names = rounds, append(names, name)
		}
	}
	if f.Improved = improved; names == nil {
		return nil, nil
	}
	f.ImprovedHost, f.ImprovedCommit = f.Runs[len(f.Runs)-1].Host, f.Runs[len(f.Runs)-1].Commit
	return names, f.write(path)
}

func (f *File) write(path string) error {
	if err := f.check(); err != nil {
		return err
	}
	data, err := f.encode()
	if err != nil {
		return err
	}
	atomicfile.RemoveLeftovers(filepath.Dir(path)) // the caller holds the folder's lock
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// update writes a file of one run. If there is a file already, carry first moves
// what is to be kept of it into the new one.
func (s Store) update(k Key, prompts map[string]Prompt, run Run, carry func(old, f *File) error) error {
	path := s.Path(k)
	failed := func(err error) error { return fmt.Errorf("cannot store the run in the baseline %s: %w", path, err) }

	f := &File{
		Schema: Schema, Definitions: stats.Definitions, Percentiles: stats.Rule,
		Key: k.stored(), Prompts: map[string]Prompt{}, Runs: []Run{run},
	}
	maps.Copy(f.Prompts, prompts)
	if err := f.check(); err != nil {
		return failed(err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return failed(err)
	}
	unlock, err := lock(filepath.Dir(path))
	if err != nil {
		return failed(err)
	}
	defer unlock()

	old, err := s.read(path)
	if err == nil {
		err = carry(old, f)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := f.write(path); err != nil {
		return failed(err)
	}
	return nil
}

// List returns the baselines of a check on a machine, whatever their workload,
// leaving out those computed by other formulas. If some files cannot be read, it
// returns the rest together with an error that names them.
func (s Store) List(machine, check string) ([]*File, error) {
	k := Key{Machine: machine, Check: check}.stored()
	files, err := s.readFolder(folderName(k.Machine), k.Check)
	return slices.DeleteFunc(files, func(f *File) bool { return f.Machine != k.Machine || len(f.outdated()) > 0 }), err
}

func (s Store) readFolder(folder, check string) (files []*File, err error) {
	entries, err := os.ReadDir(filepath.Join(s.Dir, folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	errs := []error{err}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), slug(check, maxCheckName)) || !IsFileName(e.Name()) {
			continue
		}
		f, err := s.read(filepath.Join(s.Dir, folder, e.Name()))
		if errs = append(errs, err); err == nil && f.Check == check {
			files = append(files, f)
		}
	}
	return files, errors.Join(errs...)
}

// nearest describes the stored file of k's check that differs least from k, on
// the same machine if there is a tie. It is only a hint, so it passes over what
// it cannot read.
func (s Store) nearest(k Key) (fewest []string) {
	folders, _ := os.ReadDir(cmp.Or(s.Dir, "."))
	for _, folder := range folders {
		files, _ := s.readFolder(folder.Name(), k.Check)
		for _, f := range files {
			lines := append(k.differences(f.Key), f.outdated()...)
			if fewest == nil || len(lines) < len(fewest) || len(lines) == len(fewest) && f.Machine == k.Machine {
				fewest = lines
			}
		}
	}
	return fewest
}

// read returns a sound file of any definitions version.
func (s Store) read(path string) (*File, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the baseline: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("the baseline %w; %s", err, restoreAdvice)
	}
	f, err := Parse(text)
	if err == nil && s.Path(f.Key) != path {
		err = errors.New("damaged: its key does not belong to this file name, so it was edited, copied or renamed")
	}
	if err != nil {
		return nil, fmt.Errorf("the baseline %s: %w; %s", path, err, restoreAdvice)
	}
	return f, nil
}

// outdated says how the formulas behind f differ from those of this release.
func (f *File) outdated() (lines []string) {
	if f.Definitions != stats.Definitions {
		lines = append(lines, difference("the definitions version", strconv.Itoa(f.Definitions), strconv.Itoa(stats.Definitions)))
	}
	if f.Percentiles != stats.Rule {
		lines = append(lines, difference("the percentile rule", f.Percentiles, stats.Rule))
	}
	return lines
}
