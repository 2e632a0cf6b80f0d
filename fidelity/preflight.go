// Package fidelity judges the harness before it is used to judge a server.
//
// The preflight drives the real scheduler and clients against a mock with a known
// schedule, in a process of its own. Client and mock each keep a book of stamps on
// one clock. Joined by request id, the books show how late each stage was, and
// the p99 of each is held to a limit:
//
//	due → dispatched → picked up → sent → received by the mock
//	chunk due → sent by the mock → arrived → read
//
// A PASS covers the load, pathway and limits of that run on that machine. It says
// nothing of a higher load, nor of the network to a remote server.
//
// Preflight is all that a test needs. Measure and Judge are its two steps, for use
// without a testing.T.
package fidelity

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/tell"
)

// Config holds the settings of the preflight. Start from Settings or Defaults;
// docs/settings.md lists the fields.
type Config = settings.Preflight

// Defaults returns the default settings.
func Defaults() Config { return settings.Defaults[Config]() }

// Settings returns the defaults, overridden by the YAML file, the TARE_ variables
// and the -tare flags, in that order. It fails t if any of them is wrong.
func Settings(t testing.TB) Config {
	t.Helper()
	return tell.Settings[Config](t)
}

// Preflight certifies each of tare's clients, in a subtest named for its pathway.
// It skips under -short.
func Preflight(t *testing.T, cfg Config) {
	t.Helper()
	tell.Each(t, cfg, pathwayNames(), func(pathway string, cfg Config) tell.Job {
		job := preflightJob(cfg, pathway, nil)
		job.NotAsked = switchedOff(cfg, pathway)
		return job
	})
}

// A NewClient returns a client for the mock, or the gateway, at url. The client
// must send each request's ID in the header clients.IDHeader.
type NewClient func(url string) clients.Client

// PreflightClient certifies your own client, which speaks the named pathway.
func PreflightClient(t *testing.T, cfg Config, pathway string, newClient NewClient) {
	t.Helper()
	tell.Each(t, cfg, []string{""}, func(_ string, cfg Config) tell.Job { return preflightJob(cfg, pathway, newClient) })
}

func pathwayNames() (names []string) {
	for _, p := range clients.Pathways() {
		names = append(names, p.Name)
	}
	return names
}

// switchedOff names the setting that leaves the pathway out, if one does.
func switchedOff(cfg Config, pathway string) string {
	type toggle struct {
		setting string
		on      bool
	}
	t, ok := map[string]toggle{
		"chat": {"check_text", cfg.CheckText}, "completions": {"check_completions", cfg.CheckCompletions},
		"tts": {"check_tts", cfg.CheckTTS}, "realtime_tts": {"check_realtime_tts", cfg.CheckRealtimeTTS},
		"vajra_tts_stream": {"check_vajra_tts", cfg.CheckVajraTTS}, "stt": {"check_stt", cfg.CheckSTT},
	}[pathway]
	if ok && !t.on {
		return t.setting + " is false"
	}
	return ""
}

func preflightJob(cfg Config, pathway string, newClient NewClient) tell.Job {
	w, err := newWorkload(cfg, pathway, newClient != nil)
	return tell.Job{Check: report.Preflight, Estimate: w.estimate(), Run: func(ctx context.Context) tell.Outcome {
		head := tell.Begin(report.Preflight, pathway, cfg)
		if err != nil {
			return tell.Outcome{Report: tell.Abort(head, err)}
		}
		head.Workload = w.key()
		golden, err := tell.OpenGolden(head, cfg.Common, "preflight-"+pathway)
		if err != nil {
			return tell.Outcome{Report: tell.Abort(head, err)}
		}
		out := attempts(ctx, w, newClient)
		r := out.Report
		r.Baseline = head.Baseline
		showDrift(r, golden)
		if golden.Keeps(r, cfg.Common) {
			golden.Store(r, nil, p99s(r))
		}
		return out
	}}
}

// attempts measures and judges w. It does so again only after a run that stalls of
// the host are shown to have voided, and the last report lists every attempt.
func attempts(ctx context.Context, w workload, newClient NewClient) tell.Outcome {
	var out tell.Outcome
	var rounds []report.Round
	for n := 1; ; n++ {
		m := Measure(ctx, w.Config, w.Name, newClient)
		r, void := judge(m)
		round := report.Round{Label: fmt.Sprintf("attempt %d", n), Verdict: r.Verdict}
		if void {
			round.Note = "voided by stalls of the host: " + failedGates(r)
		}
		rounds = append(rounds, round)
		requests := tell.File{Name: tell.RequestsFile, Write: m.WriteRequests}
		if !void || n >= w.MaxAttempts || !tell.Fits(ctx, w.estimate()) {
			r.Rounds = rounds
			return tell.Outcome{Report: r, Files: append(out.Files, requests)}
		}
		requests.Name = fmt.Sprintf("void-attempt-%d.jsonl", n)
		out.Files = slices.Concat(out.Files, []tell.File{requests, {Name: fmt.Sprintf("void-attempt-%d.txt", n), Write: r.WriteText}})
	}
}
