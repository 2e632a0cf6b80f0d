// Package merge pools the shards of one serving run into one report.
//
// It pools raw samples, never percentiles. Every latency is the difference of two
// stamps of one node. Only the span of the run, and so its rates and concurrency,
// rest on the nodes' wall clocks.
package merge

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/mapdiff"
	"github.com/tarebench/tare/internal/stats"
)

// ErrNoShards says that the folders hold no shard of any run.
var ErrNoShards = errors.New("no shard's report")

// A Run holds every shard of one run, once each.
type Run struct{ shards []shard }

type shard struct {
	report.Shard
	report *report.Report
	dir    string
	offset time.Duration // from its stamps to the run's time base
}

func (s shard) String() string {
	return escape.Line(fmt.Sprintf("shard %d of %d (node %s, in %s)", s.Index, s.Count, s.Node, s.dir))
}

// Gather finds the shards in output folders or run folders, and passes over other
// reports. Its error names each shard that is missing, repeated, cut short or foreign.
func Gather(dirs []string) (*Run, error) {
	var shards []shard
	var errs, unplaced []error
	for _, dir := range dirs {
		reports, err := report.ReadAll(dir)
		errs = append(errs, err)
		for _, r := range reports {
			switch at := filepath.Join(dir, r.Dir); {
			case r.Check != report.Serving:
			case len(r.Shards) == 1:
				shards = append(shards, shard{Shard: r.Shards[0], report: r, dir: at})
			case len(r.Shards) == 0 && r.Requests.Scheduled == 0:
				unplaced = append(unplaced, errors.New(escape.Line(at+" holds a run that could not start: "+firstReason(r))))
			}
		}
	}
	where := escape.Line(strings.Join(dirs, ", "))
	if err := errors.Join(errs...); len(shards) == 0 && err == nil {
		none := fmt.Errorf("%w in %s: want the output of the serving check with shard.count above 1", ErrNoShards, where)
		return nil, errors.Join(append([]error{none}, unplaced...)...)
	} else if len(shards) == 0 {
		return nil, err
	}
	slices.SortStableFunc(shards, func(a, b shard) int { return cmp.Compare(a.Index, b.Index) })

	usual := typical(shards)
	for i, s := range shards {
		errs = append(errs, s.fault(usual))
		if i > 0 && shards[i-1].Index == s.Index {
			errs = append(errs, fmt.Errorf("%v is repeated by %v: name the folder of only one", shards[i-1], s))
		}
	}
	if absent := missing(shards, usual.Count); absent != nil {
		errs = append(errs, fmt.Errorf("missing %s of %d: no report in %s; a shard that was killed leaves none", name(absent), usual.Count, where))
		errs = append(errs, unplaced...)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	// The shard that began first gives the time base, so no stamp falls below zero.
	first := slices.MinFunc(shards, byBeginning)
	for i, s := range shards {
		shards[i].offset = s.BeganAt.Sub(first.BeganAt) + time.Duration(first.BeganNS-s.BeganNS)
	}
	return &Run{shards}, nil
}

func byBeginning(a, b shard) int { return a.BeganAt.Compare(b.BeganAt) }

func firstReason(r *report.Report) string {
	if len(r.Reasons) == 0 {
		return "its report gives no reason"
	}
	return escape.Line(r.Reasons[0])
}

// identity returns what all shards of one run have in common.
func (s shard) identity() map[string]string {
	id := s.report.Conditions()
	delete(id, "machine") // each node may be of its own kind
	id["shard.count"] = strconv.Itoa(s.Count)
	id["revision"] = s.report.Commit
	id["target"] = s.report.Settings["target"]
	id["test"] = s.report.Name
	if !s.StartAt.IsZero() {
		id["shard.start_at"] = s.StartAt.UTC().Format(time.RFC3339Nano)
	}
	return id
}

// typical returns a shard of the largest group, so that the odd one gets the blame.
func typical(shards []shard) shard {
	best, most, groups := shards[0], 0, map[string]int{}
	for _, s := range shards {
		key := fmt.Sprintf("%q", s.identity())
		groups[key]++
		if s.Complete && groups[key] > most {
			best = s
			most = groups[key]
		}
	}
	return best
}

const maxShards = 100_000 // as shard.count allows

// fault says why s cannot be pooled with usual, as far as their reports show.
func (s shard) fault(usual shard) error {
	switch r := s.report; {
	case s.Index < 0 || s.Index >= s.Count || s.Count > maxShards:
		return fmt.Errorf("%v is damaged: no run has such a shard", s)
	case s.BeganAt.IsZero():
		return fmt.Errorf("%v is cut short: it never began: %s", s, firstReason(r))
	case !s.Complete:
		return fmt.Errorf("%v is cut short, after %d of %d requests: %s", s, r.Requests.OK, r.Requests.Scheduled, firstReason(r))
	case r.Definitions != stats.Definitions || r.Percentiles != stats.Rule:
		return fmt.Errorf("%v is foreign: it has definitions %d, and this tare has %d; merge with the version that measured", s, r.Definitions, stats.Definitions)
	}
	got, want := s.identity(), usual.identity()
	var differences []string
	for _, key := range mapdiff.Keys(got, want) {
		differences = append(differences, fmt.Sprintf("%s is %q, not %q", key, escape.Cut(got[key], 200), escape.Cut(want[key], 200)))
	}
	if differences != nil {
		return fmt.Errorf("%v is foreign to the run of %v: %s", s, usual, escape.Line(strings.Join(differences, "; ")))
	}
	return nil
}

func missing(shards []shard, count int) (absent []int) {
	present := map[int]bool{}
	for _, s := range shards {
		present[s.Index] = true
	}
	for i := range min(count, maxShards) {
		if !present[i] {
			absent = append(absent, i)
		}
	}
	return absent
}

// name words rising indexes as "shard 1" or "shards 0-3, 7".
func name(indexes []int) string {
	if len(indexes) == 1 {
		return fmt.Sprintf("shard %d", indexes[0])
	}
	var parts []string
	for from, i := 0, 1; i <= len(indexes); i++ {
		if i < len(indexes) && indexes[i] == indexes[i-1]+1 {
			continue
		}
		part := strconv.Itoa(indexes[from])
		if i-1 > from {
			part += "-" + strconv.Itoa(indexes[i-1])
		}
		parts, from = append(parts, part), i
	}
	return "shards " + strings.Join(parts, ", ")
}
