package report

import "strconv"

// Conditions returns, by name, all that two runs must share for their figures to be compared.
func (r *Report) Conditions() map[string]string {
	conditions := map[string]string{
		"kind of check":          string(r.Check),
		"machine":                r.Machine,
		"clock":                  r.Clock,
		"version of definitions": strconv.Itoa(r.Definitions),
		"percentile rule":        r.Percentiles,
	}
	if r.Scenario != "" {
		conditions["scenario"] = r.Scenario
	}
	if r.IsShard() {
		conditions["share of the load"] = "one shard"
	}
	for key, value := range r.Workload {
		conditions["workload ("+key+")"] = value
	}
	return conditions
}

// IsShard reports whether r holds only one shard's part of a run.
func (r *Report) IsShard() bool { return len(r.Shards) == 1 && r.Shards[0].Count > 1 }

// Repeats reports whether r and other are finished merges of the same shards, and so one sample.
func (r *Report) Repeats(other *Report) bool {
	merged := func(r *Report) bool { return len(r.Shards) > 1 && !r.Aborted }
	return merged(r) && merged(other) && r.Name == other.Name && r.Time.Equal(other.Time)
}

func (r *Report) isPreflight() bool { return r.Check.Traits().OfHarness && !r.Check.Traits().FindsLoad }

// isSearch reports whether r looks for the highest load of a server.
func (r *Report) isSearch() bool { return r.Check.Traits().UnderLoad && r.Check.Traits().FindsLoad }

// isOfOneLoad reports whether r puts a server under a load that was given.
func (r *Report) isOfOneLoad() bool { return r.Check.Traits().UnderLoad && !r.isSearch() }

func (r *Report) hasBaseline() bool { return r.Baseline != nil && r.Baseline.Found }

// baselineRevision is empty if r was not held to a baseline, or that has no revision.
func (r *Report) baselineRevision() string {
	if !r.hasBaseline() {
		return ""
	}
	return r.Baseline.Commit
}

// hasReference reports whether r compares two servers. A comparison of such runs has a baseline instead.
func (r *Report) hasReference() bool { return r.Check.Traits().Paired && !r.hasBaseline() }

// beforeName says what the run is compared with.
func (r *Report) beforeName() string {
	if r.hasReference() {
		return "reference"
	}
	return "baseline"
}
