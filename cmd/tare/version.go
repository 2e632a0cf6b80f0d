package main

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// commit is set by the linker in a build that has no repository to read it from:
//
//	go build -ldflags "-X main.commit=$(git rev-parse HEAD)" ./cmd/tare
var commit string

// version returns one word that names the commit, where the build recorded it. The Go
// tool's version of a build between releases does that by itself.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	revision := commit
	for _, s := range info.Settings {
		if s.Key == "vcs.revision" {
			revision = s.Value
		}
	}
	return withRevision(cmp.Or(info.Main.Version, "(devel)"), revision)
}

func withRevision(version, revision string) string {
	const shortLength = 12
	short := revision[:min(len(revision), shortLength)]
	if strings.Contains(version, short) {
		return version
	}
	return version + "+" + short
}
