package report

import (
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/internal/stats"
)

// A File is one of the files of a run's folder that only some runs have.
type File struct {
	Name  string
	Write func(io.Writer) error
}

// Files returns timeline.csv for a run with a timeline, and for a search steps.csv and curve.svg.
func (r *Report) Files() (files []File) {
	if r.Timeline != nil && r.Timeline.SliceS > 0 {
		files = append(files, File{"timeline.csv", r.Timeline.writeCSV})
	}
	if s := r.searchSteps(); len(s.rows) > 0 {
		files = append(files, File{"steps.csv", s.writeCSV})
	}
	if charts := r.searchCharts(); len(charts) > 0 {
		files = append(files, File{"curve.svg", func(w io.Writer) error { return charts[0].WriteFile(w, pageStyle) }})
	}
	return files
}

// writeCSV writes a row for each step, lowest load first.
func (s steps) writeCSV(w io.Writer) error {
	names := append([]string{StepWindow, StepRequests}, s.figures...)
	heading := []string{"step", StepLoad, "unit", "verdict"}
	for _, name := range names {
		heading = append(heading, columnName(name))
	}
	rows := [][]string{append(heading, "note")}
	for _, row := range s.rows {
		cells := slices.Concat([]string{shortCell(row.figure(StepNumber)), shortCell(row.figure(StepLoad))}, textCells(s.axis, string(row.Verdict)))
		for _, name := range names {
			cells = append(cells, shortCell(row.figure(name)))
		}
		rows = append(rows, append(cells, textCells(row.Note)...))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// shortCell keeps six significant digits.
func shortCell(v *float64) string {
	if v == nil {
		return ""
	}
	return numberCell(new(stats.Round(*v, 6)))
}

func columnName(figure string) string { return strings.ReplaceAll(figure, " ", "_") }

// writeCSV writes a row for each slice of time. A cell is empty where the slice has no sample.
func (t *Timeline) writeCSV(w io.Writer) error {
	heading, cells := []string{"at_s"}, map[int]map[string]float64{}
	last := 0
	set := func(atS float64, column string, v float64) {
		slice := int(atS/t.SliceS + 0.25) // a moment is at its start, or in its middle
		if !slices.Contains(heading, column) {
			heading = append(heading, column)
		}
		if cells[slice] == nil {
			cells[slice] = map[string]float64{}
		}
		cells[slice][column], last = v, max(last, slice)
	}
	for _, c := range t.Counts {
		set(c.AtS, "requests", float64(c.Requests))
		set(c.AtS, "failed", float64(c.Failed))
		set(c.AtS, "missed_objective", float64(c.Missed))
	}
	for _, series := range []map[string][]Moment{{t.Metric: t.Points}, t.Load, t.Server} {
		for _, name := range slices.Sorted(maps.Keys(series)) {
			label := strings.Replace(name, MetricITL, "longest_gap_ms", 1)
			for _, m := range series[name] {
				if name == TotalOutputTokensPerS || name == TotalRequestsPerS {
					set(m.AtS, label, m.P50)
					continue
				}
				set(m.AtS, label+"_p50", m.P50)
				set(m.AtS, label+"_max", m.Max)
			}
		}
	}
	rows := [][]string{textCells(slices.Clone(heading)...)}
	for slice := range last + 1 {
		row := []string{strconv.FormatFloat(float64(slice)*t.SliceS, 'f', 3, 64)}
		for _, column := range heading[1:] {
			row = append(row, shortCell(Round{Figures: cells[slice]}.figure(column)))
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}
