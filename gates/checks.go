package gates

import (
	"errors"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/runner"
)

func init() {
	for _, c := range []runner.Check{
		{Kind: report.TTFT, Test: "TestTTFT", About: "time to first token, against the golden baseline"},
		{Kind: report.Serving, Test: "TestServing", About: "the server under load, against objectives and the golden baseline"},
		{Kind: report.Long, Test: "TestLongPrompt", About: "time to first token of one very long prompt; needs long.profile"},
		{Kind: report.Paired, Test: "TestPaired", About: "time to first token, against a second server; needs against or server.against_command"},
		{Kind: report.PairedServing, Test: "TestPairedServing", About: "the server under load, in turns with a second one; needs against or server.against_command"},
		{Kind: report.Search, Test: "TestSearch", About: "the highest load that the server takes within the objectives; needs search.by"},
	} {
		c.Default = true
		c.Subtests = subtests(c.Kind)
		c.Jobs = func(loaded settings.Loaded) ([]runner.Job, error) { return jobs(c.Kind, loaded.Gates) }
		runner.Register(c)
	}
}

func subtests(kind report.Check) []string {
	if kind == report.Serving || kind == report.PairedServing || kind == report.Search {
		return nil
	}
	return []string{"cold", "warm"}
}

// jobs returns the runs of one kind of gate.
func jobs(kind report.Check, cfg settings.Gates) ([]runner.Job, error) {
	all, err := runner.Jobs(cfg, subtests(kind), func(subtest string, cfg settings.Gates) runner.Task {
		return Check{Kind: kind, Warm: subtest == "warm"}.task(cfg)
	})
	if err == nil && kind == report.Serving && isShard(cfg) && all[0].Variant != "" {
		return nil, errors.New("sweep cannot be used with shards, which have one common start: run and merge each combination on its own")
	}
	return all, err
}

// isShard is false for a wrong place among the shards, which the gate under load reports.
func isShard(cfg settings.Gates) bool {
	_, count, _ := cfg.Shard.Place()
	return count > 1
}
