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
	out := csv.NewWriter(w)
	_ = out.Write(append(heading, "server", "machine", "folder")) // Error, below, has the first failure

	for _, r := range runs {
		opening := append([]string{r.Time.UTC().Format(time.RFC3339)}, textCells(r.Name, string(r.Verdict), r.Commit, r.Workload["model"])...)
		closing := []string{strconv.Itoa(r.Requests.OK), strconv.Itoa(r.Requests.Failed), numberCell(&r.Totals.DurationS)}
		for _, d := range totals {
			closing = append(closing, numberCell(d.total(r.Totals)))
		}
		closing = append(closing, textCells(r.Server, r.Machine, filepath.ToSlash(r.Dir))...)
		for _, name := range r.metricNames() {
			_ = out.Write(slices.Concat(opening, metricCells(name, r.Metrics[name]), closing))
		}
		if len(r.Metrics) == 0 {
			_ = out.Write(slices.Concat(opening, make([]string, len(metricCells("", Metric{}))), closing))
		}
	}
	out.Flush()
	return out.Error()
}

func metricCells(name string, m Metric) []string {
	cells := append(textCells(name, Define(name).Unit), strconv.Itoa(m.N))
	for _, stat := range statColumns {
		cells = append(cells, numberCell(m.Stat(stat)))
	}
	return cells
}

func textCells(texts ...string) []string {
	for i, text := range texts {
		texts[i] = escape.Cell(escape.Cut(text, pageMaxText))
	}
	return texts
}

func numberCell(v *float64) string {
	if v == nil {
		return ""
	}
	return strconv.FormatFloat(*v, 'f', -1, 64)
}
