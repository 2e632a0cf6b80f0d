package search

import (
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

// A Kind is what a search raises.
type Kind struct {
	Total  string // the name of its result
	Unit   string // of that, as a gate has it
	Closed bool   // the load is a number of users
	Words  func(load float64) string

	record func(t *report.Totals, load float64)
}

// The kinds of search.
var (
	ByRate = Kind{
		Total: report.TotalMaxRatePerS, Unit: "max-requests/s", Words: func(load float64) string { return stats.Short(load) + " requests/s" },
		record: func(t *report.Totals, load float64) { t.MaxRatePerS = &load },
	}
	BySessionRate = Kind{
		Total: report.TotalMaxRatePerS, Unit: "max-sessions/s", Words: func(load float64) string { return stats.Short(load) + " sessions/s" },
		record: ByRate.record,
	}
	BySpeed = Kind{
		Total: report.TotalMaxTraceSpeed, Unit: "max-speed", Words: func(load float64) string { return "speed " + stats.Short(load) },
		record: func(t *report.Totals, load float64) { t.MaxTraceSpeed, t.MaxRatePerS = &load, t.RatePerS },
	}
	ByUsers = Kind{
		Total: report.TotalMaxConcurrency, Unit: "max-users", Closed: true, Words: func(load float64) string { return stats.Count(int(load), "user") },
		record: func(t *report.Totals, load float64) { t.MaxConcurrency = &load },
	}
)

func (k Kind) isRate() bool { return k.Total == report.TotalMaxRatePerS }
