package gates

import (
	"strconv"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// certifiedStreams returns how many streams of a pathway this machine has been
// shown to time: its newest capacity, or else the heaviest stored preflight. It
// also returns the workload of that run.
func certifiedStreams(cfg settings.Gates) (streams int, workload map[string]string) {
	store := baseline.Store{Dir: settings.Path(cfg.BaselineDir)}
	machine := runner.Machine(cfg.Common)
	pathway := cfg.Serving.Pathway
	clockName := clock.Named(cfg.Clock).String()
	// A damaged file certifies nothing, and its own check reports it.
	capacities, _ := store.List(machine, "capacity-"+pathway)
	var newest baseline.Run
	for _, f := range capacities {
		last := f.Runs[len(f.Runs)-1]
		if rounds := last.Series["concurrency"]; len(rounds) > 0 && f.Workload["clock"] == clockName && !last.RecordedAt.Before(newest.RecordedAt) {
			newest = last
			streams = int(rounds[0][0])
			workload = f.Workload
		}
	}
	if streams > 0 {
		return streams, workload
	}
	preflights, _ := store.List(machine, "preflight-"+pathway)
	for _, f := range preflights {
		concurrency, _ := strconv.Atoi(f.Workload["concurrency"])
		sessions, _ := strconv.Atoi(f.Workload["num_sessions"])
		if f.Workload["clock"] == clockName && f.Workload["client"] == "" && min(concurrency, sessions) > streams {
			streams = min(concurrency, sessions)
			workload = f.Workload
		}
	}
	return streams, workload
}

// certification says whether the harness has been shown to time so many requests in flight.
func certification(cfg settings.Gates, reached int) (remarks remark.List) {
	streams, workload := certifiedStreams(cfg)
	usual := settings.Defaults[settings.Preflight]().Concurrency
	switch {
	case streams > 0 && reached > streams:
		remarks.Warnf("these figures are not certified: %d requests were in flight, and this machine is certified for %d; "+
			"use less load or more machines", reached, streams)
	case streams == 0 && reached > usual:
		remarks.Warnf("these figures are not certified: %d requests were in flight, more than the default preflight's %d, "+
			"and this machine has no stored capacity", reached, usual)
		remarks.Advise(remark.Advice{Why: "measure and store this machine's capacity", Run: string(report.Capacity),
			Set: []remark.Setting{remark.On("capacity"), remark.On("update")}})
	case reached > usual:
		limits := ""
		if workload["limits"] != "" {
			limits = ", at the limits " + workload["limits"]
		}
		remarks.Routinef("this machine is certified for %d streams of %s chunks, %s apart%s; that says nothing of chunks that come faster",
			streams, workload["chunks"], workload["tpoc"], limits)
	}
	return remarks
}
