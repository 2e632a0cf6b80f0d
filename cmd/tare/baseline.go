package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/textfile"
)

func baselineCommand() *cobra.Command {
	diff := &cobra.Command{
		Use:   "diff REVISION",
		Short: "Show what the golden files accept, beside those of a revision",
		Long: `Show what the golden files of the working tree accept, beside those of a revision, as Markdown.
main... is the merge base. A file that only gained a run is left out, since it accepts nothing new.

The exit status is 2 for a wrong call, and otherwise 0.`,
		Example: "  tare baseline diff main...",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError(cmd, fmt.Errorf("diff takes one revision, and got %d", len(args)))
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := loadSettings(cmd)
			if err != nil {
				return err
			}
			return diffBaselines(cmd.Context(), cmd.OutOrStdout(), args[0], loaded.Gates.BaselineDir)
		},
	}
	addSettings(diff, describe([]string{"config", "baseline_dir"}), underscored)
	cmd := &cobra.Command{Use: "baseline", Short: "Read golden baselines", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(diff)
	return cmd
}

func diffBaselines(ctx context.Context, w io.Writer, revision, dir string) error {
	repo, err := git.Open(ctx, ".")
	if err != nil {
		return err
	}
	commit, err := repo.Resolve(ctx, revision)
	if err != nil {
		return err
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil { // as the root is; the folder may have been deleted
		dir = resolved
	}
	within, _ := filepath.Rel(repo.Root, dir)
	if !filepath.IsLocal(within) {
		return fmt.Errorf("baseline_dir, %s, is not in the repository %s", dir, repo.Root)
	}
	before, errBefore := repo.Files(ctx, commit, within, baseline.IsFileName)
	now, errNow := readGoldenFiles(repo.Root, within)
	if err := errors.Join(errBefore, errNow); err != nil {
		return err
	}

	var sections strings.Builder
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(now))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if before[path] != now[path] {
			sections.WriteString(diffGoldenFile(path, before[path], now[path]))
		}
	}
	switch at := escape.CodeSpan(git.Short(commit)); {
	case len(paths) == 0:
		_, err = fmt.Fprintf(w, "There is no golden file under %s, here or at %s.\n", escape.CodeSpan(within), at)
	case sections.Len() == 0:
		_, err = fmt.Fprintf(w, "The baselines accept what those of %s do.\n", at)
	default:
		_, err = fmt.Fprintf(w, "### Baselines, beside those of %s\n\n%s", at, &sections)
	}
	return err
}

// readGoldenFiles returns what git.Repo.Files would of the working tree.
func readGoldenFiles(root, dir string) (map[string]string, error) {
	const mostBytes = 64 << 20
	files := map[string]string{}
	err := filepath.WalkDir(filepath.Join(root, dir), func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && baseline.IsFileName(path) {
			name, _ := filepath.Rel(root, path) // it is under that
			files[filepath.ToSlash(name)], err = textfile.Read(path, mostBytes)
		}
		return err
	})
	if errors.Is(err, os.ErrNotExist) {
		return files, nil
	}
	return files, err
}

// diffGoldenFile takes an empty text for a file that is not there. It returns nothing if both have the same levels.
func diffGoldenFile(path, textBefore, textNow string) string {
	before, errBefore := parseGolden(textBefore)
	now, errNow := parseGolden(textNow)
	heading := escape.CodeSpan(path)
	if errNow != nil {
		return fmt.Sprintf("%s cannot be read: %s\n\n", heading, escape.CodeSpan(errNow.Error()))
	}
	var was, is map[string]float64
	what := "is new"
	if errBefore != nil {
		what = "replaces one that cannot be read"
	}
	if before != nil {
		was, what = before.Levels(), "is deleted, so it gates nothing any more"
	}
	if now != nil {
		is = now.Levels()
	}
	if before != nil && now != nil {
		what = fmt.Sprintf("was of %s, and is now of %s", escape.CodeSpan(before.Commit()), escape.CodeSpan(now.Commit()))
		isReset := !before.Runs[0].RecordedAt.Equal(now.Runs[0].RecordedAt)
		if maps.Equal(was, is) && !isReset {
			return ""
		}
		if isReset {
			what += ". Reason: " + escape.CodeSpan(cmp.Or(now.Runs[0].Reason, "none was given"))
		}
	} else if now != nil && now.Runs[0].Reason != "" {
		what += ". Reason: " + escape.CodeSpan(now.Runs[0].Reason)
	}
	return fmt.Sprintf("%s %s.\n\n%s", heading, what, report.CompareLevels(was, is).Markdown())
}

func parseGolden(text string) (*baseline.File, error) {
	if text == "" {
		return nil, nil
	}
	return baseline.Parse(strings.TrimPrefix(text, "\uFEFF"))
}
