package settings

import (
	"errors"
	"fmt"
	"strings"
)

// What a server's commands may hold.
const (
	PortMark     = "{port}"     // a free loopback port
	RevisionMark = "{revision}" // the full hash of a commit
)

// UsesRevisions reports whether the server is started in a tree of its revision, and not in the working folder.
func (g Gates) UsesRevisions() bool {
	return g.Server.Build != "" || g.AgainstRevision != "" || strings.Contains(g.Server.Command, RevisionMark)
}

func checkServers(g Gates) []error {
	errs := append(checkCommand("server.command", g.Server.Command, "url", g.URL), checkCommand("server.against_command", g.Server.AgainstCommand, "against", g.Against)...)
	switch {
	case g.UsesRevisions() && g.Server.Command == "":
		errs = append(errs, errors.New("server.build and against_revision need server.command, which starts the server of a revision"))
	case g.AgainstRevision != "" && g.Against != "" && g.Server.AgainstCommand == "":
		errs = append(errs, errors.New("against_revision and against are both set, and name two references: unset one"))
	case g.AgainstRevision == "" && strings.Contains(g.Server.AgainstCommand, RevisionMark):
		errs = append(errs, fmt.Errorf("server.against_command has %s, which needs against_revision", RevisionMark))
	}
	return errs
}

// checkCommand wants exactly one thing to say where a command's server listens.
func checkCommand(name, command, urlName, url string) []error {
	switch hasPort := strings.Contains(command, PortMark); {
	case command != "" && !hasPort && url == "":
		return []error{fmt.Errorf("%s has no %s: put that where its port goes, or set %s to the address at which it listens", name, PortMark, urlName)}
	case hasPort && url != "":
		return []error{fmt.Errorf("%s and %s are both set, and name two servers: unset one", name, urlName)}
	}
	return nil
}

// withAPort makes a URL that may have a PortMark one that parses.
func withAPort(url string) string { return strings.Replace(url, ":"+PortMark, ":1", 1) }

func isSwitch(text string) bool {
	_, err := parseBool(text)
	return err == nil
}

// switchOrURL reads a setting that is off, on, or on at a URL.
func switchOrURL(text string) (url string, on bool) {
	if on, err := parseBool(text); err == nil {
		return "", on
	}
	return text, text != ""
}

// MetricsPages returns the URL of each Prometheus page that is to be read. An empty one is that at the server's root.
func (g Gates) MetricsPages() []string {
	if urls, on := switchOrURL(g.Server.Metrics); on {
		return splitURLs(urls)
	}
	return nil
}

// Profiler returns whether a run that fails is to be profiled, and the URL of a Go profile if one is given.
func (g Gates) Profiler() (url string, wanted bool) { return switchOrURL(g.Server.Profile) }
