package gates

import (
	"fmt"
	"strconv"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/tell"
)

// certifiedStreams returns how many streams of a pathway this machine has been
// shown to time: its newest capacity, or else the heaviest stored preflight. It
// also returns the workload of that run.
func certifiedStreams(cfg Config, clock string) (streams int, workload map[string]string) {
	store, machine, pathway := baseline.Store{Dir: settings.Path(cfg.BaselineDir)}, tell.Machine(cfg.Common), cfg.Serving.Pathway
	// A damaged file certifies nothing, and its own check reports it.
	capacities, _ := store.List(machine, "capacity-"+pathway)
	var newest baseline.Run
	for _, f := range capacities {
		last := f.Runs[len(f.Runs)-1]
		if rounds := last.Series["concurrency"]; len(rounds) > 0 && f.Workload["clock"] == clock && !last.RecordedAt.Before(newest.RecordedAt) {
			newest, streams, workload = last, int(rounds[0][0]), f.Workload
		}
	}
	if streams > 0 {
		return streams, workload
	}
	preflights, _ := store.List(machine, "preflight-"+pathway)
	for _, f := range preflights {
		concurrency, _ := strconv.Atoi(f.Workload["concurrency"])
		sessions, _ := strconv.Atoi(f.Workload["num_sessions"])
		if f.Workload["clock"] == clock && f.Workload["client"] == "" && min(concurrency, sessions) > streams {
			streams, workload = min(concurrency, sessions), f.Workload
		}
	}
	return streams, workload
}

func warnIfUncertified(r *report.Report, cfg Config) {
	streams, workload := certifiedStreams(cfg, r.Clock)
	reached, usual := r.Totals.PeakConcurrency, settings.Defaults[settings.Preflight]().Concurrency
	switch {
	case streams > 0 && reached > streams:
		r.Warnings = append(r.Warnings, fmt.Sprintf("these figures are not certified: %d requests were in flight, and this machine is certified for %d; "+
			"use less load or more machines", reached, streams))
	case streams == 0 && reached > usual:
		r.Warnings = append(r.Warnings, fmt.Sprintf("these figures are not certified: %d requests were in flight, more than the default preflight's %d, "+
			"and this machine has no stored capacity; measure it with TARE_CAPACITY=1 TARE_UPDATE=1 and -run TestCapacity", reached, usual))
	case reached > usual:
		note := fmt.Sprintf("this machine is certified for %d streams of %s chunks, %s apart", streams, workload["chunks"], workload["tpoc"])
		if limits := workload["limits"]; limits != "" {
			note += ", at the limits " + limits
		}
		r.Notes = append(r.Notes, note+"; that says nothing of chunks that come faster")
	}
}
