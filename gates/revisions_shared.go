package gates

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/build"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/shell"
	"github.com/tarebench/tare/internal/target"
)

// sharedBuildRemarks looks for signs that the command of both sides starts one and the same build, which would always pass.
func sharedBuildRemarks(ctx context.Context, cfg settings.Gates, reference build.Tree) (remarks remark.List) {
	if cfg.Server.AgainstCommand != "" || strings.Contains(cfg.Server.Command, settings.RevisionMark) {
		return remarks
	}
	words := target.PathLike.FindAllString(os.Expand(shell.Show(cfg.Server.Command, cfg.ServerVars), func(name string) string {
		if name == "PWD" {
			return "."
		}
		return os.Getenv(name)
	}), -1)
	namesTheTree := false
	for _, word := range slices.Compact(words) {
		if _, err := os.Stat(filepath.Join(reference.Dir, word)); err == nil && !filepath.IsAbs(word) {
			namesTheTree = true
		} else {
			remarks.Add(outsideRemarks(word, reference))
		}
	}
	if hasOtherCommands(cfg, reference) {
		remarks.Warnf("the reference's own %s has another server.command, server.build or server.vars, and both sides got today's: "+
			"to see what a change of the command costs, put the old one in server.against_command",
			filepath.Base(cfg.Config))
	}
	if remarks.Doubts == nil && !namesTheTree && cfg.Server.Build != "" && (git.Repo{Root: reference.Dir}).IsPristine(ctx) {
		remarks.Warnf("server.build left nothing in its tree, and server.command names nothing there, nor %s: if both revisions were installed in one place, one was measured twice",
			settings.RevisionMark)
	}
	return remarks
}

// hasOtherCommands reports whether the file of settings is in the repository, and had other commands at a revision.
func hasOtherCommands(cfg settings.Gates, at build.Tree) bool {
	relative, err := filepath.Rel(at.Repo.Root, settings.Path(cfg.Config))
	if err != nil || !filepath.IsLocal(relative) {
		return false
	}
	now, errNow := settingsIn(cfg.Config, cfg.Scenario)
	then, errThen := settingsIn(filepath.Join(at.Dir, relative), cfg.Scenario)
	hasOthers := then.Server.Command != "" && (now.Server.Command != then.Server.Command || now.Server.Build != then.Server.Build)
	return errNow == nil && errThen == nil && (hasOthers || len(then.ServerVars) > 0 && !maps.Equal(now.ServerVars, then.ServerVars))
}

// settingsIn returns what a file sets for a scenario, or for all where it lacks that one.
func settingsIn(file, scenario string) (settings.Gates, error) {
	loaded, err := settings.Load(map[string]string{"config": file}, "")
	scenarios, _ := settings.Scenarios(loaded.Gates) // Load has their errors
	if i := slices.IndexFunc(scenarios, func(g settings.Gates) bool { return g.Scenario == scenario }); i >= 0 {
		return scenarios[i], err
	}
	return loaded.Gates, err
}

// outsideRemarks judges a word of the command that names nothing in the tree. A program is the server, and another file may be just a model.
func outsideRemarks(word string, reference build.Tree) (remarks remark.List) {
	if filepath.Clean(word) == reference.Repo.Root {
		remarks.Doubtf("both sides use the working tree, %s, and not their own: server.command starts in that, so leave the path out", word)
	}
	path, notAProgram := exec.LookPath(word)
	say := remarks.Doubtf
	if notAProgram != nil {
		path, say = word, remarks.Warnf
	}
	if !filepath.IsAbs(path) {
		return remarks
	}
	relative, inWorkingTree := strings.CutPrefix(path, reference.Repo.Root+string(filepath.Separator))
	if own, err := os.Stat(filepath.Join(reference.Dir, relative)); inWorkingTree && err == nil && !own.IsDir() {
		say("both sides use %s of the working tree, and not their own: in server.command, write it as ./%s", path, relative)
	} else if reference.ABuildWrote(path) {
		say("both sides use %s, which was last written during a build, so it is of one revision: have server.build put it in its own tree", path)
	}
	return remarks
}
