package gates

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/build"
	"github.com/tarebench/tare/internal/git"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
)

var pathLike = regexp.MustCompile("[^\\s\"'`;&|<>()=]+")

// sharedBuildRemarks looks for signs that the command of both sides starts one and the same build, which would always pass.
func sharedBuildRemarks(ctx context.Context, cfg settings.Gates, reference build.Tree) (remarks remark.List) {
	if cfg.Server.AgainstCommand != "" || strings.Contains(cfg.Server.Command, settings.RevisionMark) {
		return remarks
	}
	words := pathLike.FindAllString(os.Expand(cfg.Server.Command, func(name string) string {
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
	if remarks.Doubts == nil && !namesTheTree && cfg.Server.Build != "" && (git.Repo{Root: reference.Dir}).IsPristine(ctx) {
		remarks.Warnf("server.build left nothing in its tree, and server.command names nothing there, nor %s: if both revisions were installed in one place, one was measured twice",
			settings.RevisionMark)
	}
	return remarks
}

// outsideRemarks judges a word of the command that names nothing in the tree. A program is the server, and another file may be just a model.
func outsideRemarks(word string, reference build.Tree) (remarks remark.List) {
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
