package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/workload"
)

// read visits each line of a file of s, with its stamps on the run's time base.
func (s shard) read(name string, visit func(*metrics.Line) error) error {
	f, err := os.Open(filepath.Join(s.dir, name))
	if err != nil {
		return err
	}
	defer f.Close()
	return metrics.Read(f, func(l *metrics.Line) error {
		s.move(&l.Record)
		return visit(l)
	})
}

// move shifts all stamps alike, so no latency changes. One never taken stays 0.
func (s shard) move(rec *clients.Record) {
	shift := func(stamps ...*clients.Stamp) {
		for _, at := range stamps {
			if *at != 0 {
				*at = at.Add(s.offset)
			}
		}
	}
	shift(&rec.Ready, &rec.Noticed, &rec.Dispatched, &rec.PickedUp, &rec.Sent, &rec.Written, &rec.FinishedAt, &rec.Ended)
	for i := range rec.Outputs {
		shift(&rec.Outputs[i])
	}
	for i := range rec.Others {
		shift(&rec.Others[i])
	}
	for i := range rec.Inputs {
		shift(&rec.Inputs[i].Due, &rec.Inputs[i].Sent)
	}
}

// expected returns the number of lines that s must have, and a check of each. Of plain
// requests the settings say which are its share, and of others its report says how many.
func (s shard) expected(cfg settings.Gates) (lines int, check func(*metrics.Line) error) {
	if !workload.IsPlain(s.report.Workload) {
		lines = s.report.Requests.Scheduled - s.report.Requests.Unsent
		if s.report.Rampup != nil {
			lines += s.report.Rampup.Scheduled
		}
		return lines, func(*metrics.Line) error { return nil }
	}
	share, due := workload.Share{Index: s.Index, Count: s.Count, AllSlots: workload.Slots(cfg.Serving)}, make([]bool, cfg.Serving.NumRequests)
	for id := range due {
		if due[id] = share.Has(id); due[id] {
			lines++
		}
	}
	return lines, func(l *metrics.Line) error {
		if l.ID < 0 || l.ID >= len(due) || !due[l.ID] {
			return fmt.Errorf("request %d is not in its share, or stands twice", l.ID)
		}
		due[l.ID] = false
		return nil
	}
}

// addTo adds the records of s to pool. They must be exactly its share, and give
// the figures that its report has.
func (s shard) addTo(ctx context.Context, pool *metrics.Load, cfg settings.Gates) error {
	lines, check := s.expected(cfg)
	own, n := metrics.NewLoad(cfg), 0
	err := s.read(runner.RequestsFile, func(l *metrics.Line) error {
		switch {
		case n == lines:
			return fmt.Errorf("request %d is beyond its share of %d requests", l.ID, n)
		case !slices.IsSorted(l.Outputs):
			return errors.New("its chunks are out of order")
		}
		n++
		own.Add(&l.Record)
		pool.Add(&l.Record)
		return cmp.Or(check(l), context.Cause(ctx))
	})
	if s.report.Window != nil {
		if err := s.addUnmeasured(own, pool); err != nil {
			return fmt.Errorf("%v is damaged: %s: %w", s, runner.UnmeasuredFile, err)
		}
		opened, closed := s.window()
		own.Window(opened, closed, 0)
	} else if d := cfg.Serving.Duration; s.report.Totals.DurationS >= d.Seconds() { // its time ended it
		own.Lasted(d)
		pool.Lasted(d)
	}
	own.EndRound(0)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, io.ErrUnexpectedEOF), err == nil && n < lines:
		return fmt.Errorf("%v is cut short: %s has %d of its %d requests", s, runner.RequestsFile, n, lines)
	case err != nil:
		return fmt.Errorf("%v is damaged: %s: %w", s, runner.RequestsFile, err)
	}
	if what := disagreement(own.Summary(), s.report); what != "" {
		return fmt.Errorf("%v is damaged: %s and report.json disagree on %s, so one was changed after the run", s, runner.RequestsFile, what)
	}
	return nil
}

// window returns zeros if s had none.
func (s shard) window() (opened, closed clients.Stamp) {
	w := s.report.Window
	if w == nil || len(w.StampsNS) == 0 {
		return 0, 0
	}
	return clients.Stamp(w.StampsNS[0][0]).Add(s.offset), clients.Stamp(w.StampsNS[0][1]).Add(s.offset)
}

// unmeasured returns how many requests the fill and the drain of s had.
func (s shard) unmeasured() int {
	if w := s.report.Window; w != nil {
		return w.Fill.Scheduled + w.Drain.Scheduled
	}
	return 0
}

func (s shard) addUnmeasured(pools ...*metrics.Load) error {
	if s.unmeasured() == 0 {
		return nil
	}
	n := 0
	err := s.read(runner.UnmeasuredFile, func(l *metrics.Line) error {
		if l.Phase == "" {
			return fmt.Errorf("request %d is of no fill or drain", l.ID)
		}
		n++
		for _, pool := range pools {
			pool.Add(&l.Record)
		}
		return nil
	})
	if err == nil && n != s.unmeasured() {
		return fmt.Errorf("it has %d of its %d requests", n, s.unmeasured())
	}
	return err
}

// disagreement names a figure of got that want does not have, if there is one.
func disagreement(got metrics.Summary, want *report.Report) string {
	// Processors differ in the last bits of a sum of products.
	near := func(a, b *float64) bool {
		return a == b || a != nil && b != nil && math.Abs(*a-*b) <= 1e-9*max(math.Abs(*a), 1)
	}
	switch g, w := got.Totals, want.Totals; {
	case got.Requests.OK != want.Requests.OK || got.Requests.Failed != want.Requests.Failed:
		return "the number of failures"
	case g.Chunks != w.Chunks || g.OutputTokens != w.OutputTokens:
		return "the number of chunks or tokens"
	case got.Requests.Failed == 0 && !near(&g.DurationS, &w.DurationS): // the first release left failures out of it
		return "the duration"
	}
	for _, metric := range slices.Sorted(maps.Keys(got.Metrics)) {
		g := got.Metrics[metric]
		w, known := want.Metrics[metric] // an earlier release had fewer
		if known && (g.N != w.N || !near(g.Mean, w.Mean) || !near(g.Jitter, w.Jitter)) {
			return metric
		}
	}
	return ""
}

// Files returns the pooled files of requests.
func (run *Run) Files() []runner.File {
	file := func(name string, shards []shard) runner.File {
		return runner.File{Name: name, Write: func(w io.Writer) error { return writeLines(w, name, shards) }}
	}
	files := []runner.File{file(runner.RequestsFile, run.shards)}
	if filled := slices.DeleteFunc(slices.Clone(run.shards), func(s shard) bool { return s.unmeasured() == 0 }); len(filled) > 0 {
		files = append(files, file(runner.UnmeasuredFile, filled))
	}
	return files
}

// writeLines writes one file of some shards, shard after shard, with every stamp on one time base. It holds one line at a time.
func writeLines(w io.Writer, name string, shards []shard) error {
	var readErr error
	writeErr := metrics.Write(w, func(yield func(metrics.Line) bool) {
		for _, s := range shards {
			readErr = s.read(name, func(l *metrics.Line) error {
				line := metrics.NewLine(&l.Record)
				line.Round = 1
				if !yield(line) {
					return io.ErrClosedPipe // gives way to the writer's own error
				}
				return nil
			})
			if readErr != nil {
				return
			}
		}
	})
	if writeErr != nil {
		return writeErr
	}
	return readErr
}
