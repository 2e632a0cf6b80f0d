package merge_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/cmd/tare/internal/merge"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/workload"
)

var startAt = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

// A fleet is a written-out run of shards, whose monotonic clocks have nothing in common.
type fleet struct {
	count, requests, tokens int
	// answer returns a request's time to first token and its gaps, or nil if it fails.
	answer func(shard int) []time.Duration
	edit   func(*report.Report) // if set, changes each report before it is written
}

// steady answers each request with three tokens, 10 ms apart.
func steady(count int, ttft time.Duration) fleet {
	return fleet{count: count, requests: 21, tokens: 3, answer: func(int) []time.Duration {
		return []time.Duration{ttft, 10 * time.Millisecond, 10 * time.Millisecond}
	}}
}

// write returns each shard's folder.
func (f fleet) write(t testing.TB) (dirs []string) {
	cfg, root := settings.Defaults[settings.Gates](), t.TempDir()
	cfg.Revision, cfg.Machine, cfg.URL = "abc", "box", "http://server.invalid"
	cfg.Serving.NumRequests, cfg.Serving.OutputTokens, cfg.Serving.Rate, cfg.Serving.Arrival = f.requests, f.tokens, 100, "constant"
	uptimes := rand.New(rand.NewPCG(1, 0))
	for index := range f.count {
		share := workload.Share{Index: index, Count: f.count}
		dir, began := filepath.Join(root, "node"+strconv.Itoa(index)), clients.Stamp(1+uptimes.Int64N(1e15))
		require.NoError(t, os.Mkdir(dir, 0o777))
		figures := metrics.NewLoad(cfg)
		create(t, filepath.Join(dir, runner.RequestsFile), func(w io.Writer) error {
			return metrics.Write(w, func(yield func(metrics.Line) bool) {
				for id, at := range load.Constant(f.requests, cfg.Serving.Rate) {
					if !share.Has(id) {
						continue
					}
					rec := record(id, began.Add(at), f.answer(index))
					if figures.Add(rec); !yield(metrics.NewLine(rec)) {
						return
					}
				}
			})
		})
		figures.EndRound(0)
		run := runner.Configured(runner.Job{Check: report.Serving}, cfg).Begin("TestServing")
		run.Summary = figures.Summary()
		r := run.Draft(runner.InWords)
		r.Verdict, r.Workload = report.Info, map[string]string{"model": "m", "host": "server.invalid", "num_requests": fmt.Sprint(f.requests)}
		r.Shards = []report.Shard{{Index: index, Count: f.count, StartAt: startAt, Machine: r.Machine, Node: "n" + strconv.Itoa(index),
			BeganAt: startAt, BeganNS: int64(began), Requests: r.Requests, Complete: true}}
		if f.edit != nil {
			f.edit(r)
		}
		create(t, filepath.Join(dir, "report.json"), r.WriteJSON)
		dirs = append(dirs, dir)
	}
	return dirs
}

func record(id int, due clients.Stamp, waits []time.Duration) *clients.Record {
	rec := &clients.Record{ID: id, OpenLoop: true, Ready: due, Noticed: due, Dispatched: due + 1, PickedUp: due + 2, Sent: due + 3, Ended: due + 4}
	if waits == nil {
		rec.Cause, rec.Error = clients.CauseOther, "planted"
	}
	for _, wait := range waits {
		due = due.Add(wait)
		rec.Outputs, rec.Ended = append(rec.Outputs, due), due
	}
	return rec
}

func create(t testing.TB, path string, write func(io.Writer) error) {
	f, err := os.Create(path)
	require.NoError(t, err)
	require.NoError(t, write(f))
	require.NoError(t, f.Close())
}

// merged takes the steps of tare merge, up to the files.
func merged(t testing.TB, dirs []string, given map[string]string) (*merge.Run, *report.Report, error) {
	run, err := merge.Gather(dirs)
	if err != nil {
		return nil, nil, err
	}
	cfg, err := run.Settings(given)
	if err != nil {
		return nil, nil, err
	}
	if given["baseline_dir"] == "" {
		cfg.BaselineDir = t.TempDir()
	}
	pooled, round, err := run.Pool(t.Context(), cfg)
	if err != nil {
		return run, nil, err
	}
	merge.Judge(pooled, round, cfg)
	pooled.Conclude(runner.InWords)
	return run, &pooled.Report, nil
}

func mustMerge(t testing.TB, f fleet, given map[string]string) *report.Report {
	_, r, err := merged(t, f.write(t), given)
	require.NoError(t, err)
	return r
}

// inShard limits an edit to one shard's report.
func inShard(index int, edit func(*report.Report)) func(*report.Report) {
	return func(r *report.Report) {
		if r.Shards[0].Index == index {
			edit(r)
		}
	}
}
