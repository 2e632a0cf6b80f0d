package main

import (
	"cmp"
	"runtime/debug"
)

// commit is set by the linker in a build that has no repository to read it from:
//
//	go build -ldflags "-X main.commit=$(git rev-parse HEAD)" ./cmd/tare
var commit string

// version returns the module's version and its commit, as the Go tool recorded them.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	recorded := map[string]string{}
	for _, s := range info.Settings {
		recorded[s.Key] = s.Value
	}
	text := cmp.Or(info.Main.Version, "(devel)") + ", commit " + cmp.Or(commit, recorded["vcs.revision"], "unknown")
	if recorded["vcs.modified"] == "true" {
		text += " with changes"
	}
	return text
}
