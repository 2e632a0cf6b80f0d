package runner

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/regress"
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

// sweptURL returns the run's value of url, if that is swept. It is the one choice of a server that a key does not hold.
func sweptURL(sweep []report.Swept) (url string, isSwept bool) {
	i := slices.IndexFunc(sweep, func(s report.Swept) bool { return s.Setting == "url" })
	if i < 0 {
		return "", false
	}
	return sweep[i].Value, true
}

// keyInSweep returns a key that names a swept URL. Earlier releases did not, so their file serves a URL that has none
// of its own, unless another of the sweep writes it.
func (run *Run) keyInSweep() baseline.Key {
	s, g := run.session, run.Golden
	url, isSwept := sweptURL(run.Report.Sweep)
	if s == nil || !isSwept {
		return g.key
	}
	own := g.key
	own.Workload = maps.Clone(own.Workload)
	own.Workload["tare.sweep"] = "url=" + url
	plain, _ := g.store.Load(g.key) // a damaged one is reported by a run that it belongs to
	if _, err := os.Stat(g.store.Path(own)); err == nil || !(regress.Baseline{File: plain}).IsOfEarlierReading() {
		return own
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if first := s.golden[g.store.Path(g.key)]; first != nil && first.writesGolden() && run.writesGolden() && first.sweptServer() != run.sweptServer() {
		return own
	}
	return g.key
}
