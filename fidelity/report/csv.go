package report

import (
	"encoding/csv"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/tarebench/tare/internal/escape"
)

// WriteCSV writes results.csv: a row for each run and metric. The run's totals, such as its throughput,
// are columns. A run that measured nothing has one row, with no metric. Text that a spreadsheet would
// take for a formula or a number has an apostrophe before it.
func WriteCSV(w io.Writer, runs []*Report) error {
	totals := slices.DeleteFunc(Catalog(), func(d Definition) bool { return d.total == nil })
	heading := slices.Concat([]string{"time", "name", "verdict", "revision", "model", "metric", "unit", "n"}, statColumns,
		[]string{"requests_ok", "requests_failed", "duration_s"})
	for _, d := range totals {
		heading = append(heading, d.Name)
	}
	heading = append(heading, "server", "machine", "folder", "scenario", "workload")
	rows := [][]string{heading}
	for _, r := range runs {
		opening := append([]string{r.Time.UTC().Format(time.RFC3339)}, textCells(r.Name, string(r.Verdict), r.Commit, r.Workload["model"])...)
		closing := []string{strconv.Itoa(r.Requests.OK), strconv.Itoa(r.Requests.Failed), numberCell(&r.Totals.DurationS)}
		for _, d := range totals {
			closing = append(closing, numberCell(d.total(r.Totals)))
		}
		closing = append(closing, textCells(r.Server, r.Machine, filepath.ToSlash(r.Dir), r.Scenario, r.workWithDigest())...)
		for _, m := range r.metrics() {
			rows = append(rows, slices.Concat(opening, textCells(m.name, m.Unit), m.cells(numberCell), closing))
		}
		if len(r.Metrics) == 0 {
			rows = append(rows, slices.Concat(opening, make([]string, len(heading)-len(opening)-len(closing)), closing))
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func textCells(texts ...string) []string {
	for i, text := range texts {
		texts[i] = escape.Cell(escape.Bounded(text))
	}
	return texts
}

func numberCell(v *float64) string {
	if v == nil {
		return ""
	}
	return strconv.FormatFloat(*v, 'f', -1, 64)
}
