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
