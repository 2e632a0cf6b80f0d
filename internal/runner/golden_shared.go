package runner

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
)

// Nothing in a key shows what two tests may differ in, such as the ports of their servers.

func (run *Run) writesGolden() bool { return run.Golden.Update || run.Golden.Reset }

// claimGolden refuses a second test that would write the same file, and warns one that only shares it.
func (run *Run) claimGolden() error {
	s, g := run.session, run.Golden
	if s == nil || run.Report.Check.Traits().OfHarness || !run.writesGolden() && g.File == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	path := g.store.Path(g.key)
	first := s.golden[path]
	if s.golden == nil {
		s.golden = map[string]*Run{}
	}
	if first == nil || run.writesGolden() && !first.writesGolden() {
		s.golden[path] = run
	}
	isOneServerSwept := first != nil && !slices.Equal(first.Report.Sweep, run.Report.Sweep) && first.sweptServer() == run.sweptServer()
	if first == nil || first.seat.name == run.seat.name || isOneServerSwept {
		return nil
	}
	if first.writesGolden() && run.writesGolden() {
		return fmt.Errorf("%s writes the golden file %s, and this test would too: give each its own name in the setting scenario (Config.Scenario)", first.seat.name, path)
	}
	run.Remarks.Warnf("%s has the same golden file: unless both measure the same server, give each its own name in the setting scenario (Config.Scenario)", first.seat.name)
	return nil
}

func (run *Run) sweptServer() string {
	var words []string
	for _, s := range slices.DeleteFunc(slices.Clone(run.Report.Sweep), func(s report.Swept) bool { return !s.IsOfServer() }) {
		words = append(words, s.Setting+"="+s.Value)
	}
	return strings.Join(words, " ")
}

// keyInSweep returns a key that names the run's server of a sweep, if that has a file, or if another server
// of the sweep writes the plain key's. So the files of earlier releases are still found.
func (run *Run) keyInSweep() (key baseline.Key, isNeeded bool) {
	s, g, server := run.session, run.Golden, run.sweptServer()
	if s == nil || server == "" {
		return key, false
	}
	key = g.key
	key.Workload = maps.Clone(key.Workload)
	key.Workload["tare.sweep"] = server
	if _, err := os.Stat(g.store.Path(key)); err == nil {
		return key, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.golden[g.store.Path(g.key)]
	return key, first != nil && first.writesGolden() && run.writesGolden() && first.sweptServer() != server
}
