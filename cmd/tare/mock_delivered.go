package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/table"
	"github.com/tarebench/tare/mockserver"
)

// delivered sums up record books, a row for each pathway that was used.
type delivered struct {
	rows     [][]string
	replaced int // records lost to a later request with the same id
}

func (d *delivered) add(prefix string, records []mockserver.Record) {
	byPathway := map[string][]mockserver.Record{}
	for _, r := range records {
		byPathway[r.Pathway] = append(byPathway[r.Pathway], r)
		d.replaced += r.Repeats
	}
	for _, pathway := range slices.Sorted(maps.Keys(byPathway)) {
		var firsts, gaps []float64
		for _, r := range byPathway[pathway] {
			for i, sent := range r.Sent {
				if i == 0 {
					firsts = append(firsts, stats.Millis(time.Duration(sent-cmp.Or(r.Start, r.Received))))
				} else {
					gaps = append(gaps, stats.Millis(time.Duration(sent-r.Sent[i-1])))
				}
			}
		}
		counts := []string{prefix + pathway, strconv.Itoa(len(byPathway[pathway])), strconv.Itoa(len(firsts) + len(gaps))}
		d.rows = append(d.rows, slices.Concat(counts, p50AndP99(firsts), p50AndP99(gaps)))
	}
}

func p50AndP99(values []float64) []string {
	s := stats.Of(values)
	if len(s) == 0 {
		return []string{"-", "-"}
	}
	return []string{fmt.Sprintf("%.3f", s.Percentile(50)), fmt.Sprintf("%.3f", s.Percentile(99))}
}

func (d *delivered) String() string {
	if d.rows == nil {
		return "delivered nothing: no request was accepted\n"
	}
	t := table.New("pathway", "requests", "chunks", "first p50", "first p99", "gap p50", "gap p99")
	for _, row := range d.rows {
		t.Add(row...)
	}
	text := "delivered, in ms by the mock's own stamps:\n" + t.Text(nil)
	if d.replaced > 0 {
		text += fmt.Sprintf("left out: %d requests whose X-Tare-Request-Id was used again by a later one\n", d.replaced)
	}
	return text
}
