package fidelity

import (
	"testing"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/gotest"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// Settings returns the defaults, overridden by the YAML file, the TARE_ variables
// and the -tare flags, in that order. It fails t if any of them is wrong.
func Settings(t testing.TB) Config {
	t.Helper()
	return Config(gotest.Settings(t).Preflight)
}

// Main is for a TestMain. It runs the tests, and ends their output with one table of all
// checks, the gates among them, and the path of the page. It returns the exit status.
// Under it, a server that one gate has started serves the next tests too.
func Main(m *testing.M) int { return gotest.Main(m) }

// Preflight certifies each of tare's clients, in a subtest named for its pathway.
// It skips under -short.
func Preflight(t *testing.T, cfg Config) {
	t.Helper()
	gotest.Run(t, func() ([]runner.Job, error) { return preflightJobs(inTest(cfg)) })
}

// A NewClient returns a client for the mock, or the gateway, at url. The client
// must send each request's ID in the header clients.IDHeader.
type NewClient func(url string) clients.Client

// PreflightClient certifies your own client, which speaks the named pathway.
func PreflightClient(t *testing.T, cfg Config, pathway string, newClient NewClient) {
	t.Helper()
	gotest.Run(t, func() ([]runner.Job, error) {
		loaded := inTest(cfg)
		return runner.Jobs(loaded.Preflight, nil, func(_ string, cfg settings.Preflight) runner.Job {
			return preflightJob(cfg, pathway, newClient, isShard(loaded))
		})
	})
}

// Capacity finds, to within a tenth, the highest concurrency at which each chosen
// pathway passes the preflight. Under Update or Reset it stores that in the
// machine's golden file, and serving runs above it then warn. It skips unless
// cfg.Capacity is set.
func Capacity(t *testing.T, cfg Config) {
	t.Helper()
	if !cfg.Capacity {
		t.Skip(capacityIsOff)
	}
	gotest.Run(t, func() ([]runner.Job, error) { return capacityJobs(inTest(cfg)) })
}

// inTest returns cfg beside the other settings of this test binary, which tell whether it
// is a shard.
func inTest(cfg Config) settings.Loaded {
	loaded, _ := settings.LoadInTest() // a caller that wants them checked calls Settings
	loaded.Preflight = settings.Preflight(cfg)
	return loaded
}
