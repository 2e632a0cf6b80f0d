package gates

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// A gate is a check of a server, as this package runs it. Each registers itself from its own file.
type gate struct {
	about    string // a line of help
	subtests []string
	// job says how the gate runs with some settings. Its Check and Subtest are set for it.
	job func(Check, settings.Gates) runner.Job
}

var registered = map[report.Check]gate{}

var coldAndWarm = []string{"cold", "warm"}

func register(kind report.Check, g gate) {
	registered[kind] = g
	runner.Register(runner.Check{Kind: kind, About: g.about, Subtests: g.subtests, Default: true,
		Jobs: func(loaded settings.Loaded) ([]runner.Job, error) { return jobs(kind, loaded.Gates) }})
}

// jobs returns the runs of one kind of gate: for each subtest, each scenario, and for that each combination of its sweep.
func jobs(kind report.Check, cfg settings.Gates) (all []runner.Job, err error) {
	scenarios, err := validScenarios(cfg)
	if err != nil {
		return nil, err
	}
	for _, scenario := range scenarios {
		own, err := runner.Jobs(scenario, registered[kind].subtests, func(subtest string, cfg settings.Gates) runner.Job {
			return Check{Kind: kind, Warm: subtest == "warm"}.jobWith(cfg)
		})
		switch {
		case err != nil:
			return nil, err
		case !own[0].Sharded || own[0].Skip != "":
		case own[0].Variant != "":
			return nil, errors.New("sweep cannot be used with shards, which have one common start: run and merge each combination on its own")
		case len(scenarios) > 1:
			return nil, errors.New("shards have one common start, and so one scenario: set scenario, and run and merge each on its own")
		}
		all = append(all, own...)
	}
	slices.SortStableFunc(all, func(a, b runner.Job) int { return strings.Compare(a.Subtest, b.Subtest) })
	return all, nil
}

func validScenarios(cfg settings.Gates) ([]settings.Gates, error) {
	if err := settings.Validate(cfg); err != nil {
		return nil, err
	}
	return settings.Scenarios(cfg)
}

func (c Check) subtest() string {
	switch {
	case registered[c.Kind].subtests == nil:
		return ""
	case c.Warm:
		return "warm"
	}
	return "cold"
}

func (c Check) jobWith(cfg settings.Gates) (job runner.Job) {
	g, ok := registered[c.Kind]
	switch {
	case !ok:
		job = job.Refused(fmt.Errorf("%q is not a gate", c.Kind))
	case c.Workload != nil && !c.Kind.Traits().UnderLoad:
		job = job.Refused(fmt.Errorf("the %s gate sends its own prompts: a Workload is for the gates under load", c.Kind))
	default:
		job = g.job(c, cfg)
	}
	if traits := c.Kind.Traits(); cfg.Server.Build != "" && traits.PairedForm != "" && !traits.Paired && !job.Sharded {
		job = c.settling(job, cfg)
	}
	if s := cfg.Server; s.Command != "" || s.AgainstCommand != "" && c.Kind.Traits().Paired {
		job.Servers = fmt.Sprintf("%q", []string{cfg.Filled(s.Command), cfg.Filled(s.Build), cfg.URL})
	}
	job.Builds = cfg.UsesRevisions()
	job.Check = c.Kind
	job.Subtest = c.subtest()
	return job
}

// isShard is false for a wrong place among the shards, which the gate under load reports.
func isShard(cfg settings.Gates) bool {
	_, count, _ := cfg.Shard.Place()
	return count > 1
}
