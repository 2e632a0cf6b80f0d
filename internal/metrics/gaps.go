package metrics

import (
	"slices"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
)

// gaps pools the gaps between outputs (ITL) and between all chunks (TPOC). Most are
// samples of both, and are kept once: eight bytes for each chunk.
type gaps struct{ both, itlOnly, tpocOnly stats.Blocks }

func (g *gaps) add(rec *clients.Record) {
	if len(rec.Others) == 0 || len(rec.Choices) > 0 { // a chunk without output has no known choice
		for _, outputs := range byChoice(rec) {
			addGaps(&g.both, outputs)
		}
		return
	}
	chunks := slices.Concat(rec.Others, rec.Outputs)
	slices.Sort(chunks)
	from, found := indexOfRun(chunks, rec.Outputs)
	if !found {
		addGaps(&g.itlOnly, rec.Outputs)
		addGaps(&g.tpocOnly, chunks)
		return
	}
	addGaps(&g.both, rec.Outputs)
	addGaps(&g.tpocOnly, chunks[:from+1])
	addGaps(&g.tpocOnly, chunks[from+len(rec.Outputs)-1:])
}

// indexOfRun finds outputs as an unbroken run within chunks. Several chunks may share
// the first output's stamp, such as a role that came in the same read.
func indexOfRun(chunks, outputs []clients.Stamp) (from int, found bool) {
	for from = slices.Index(chunks, outputs[0]); from+len(outputs) <= len(chunks) && chunks[from] == outputs[0]; from++ {
		if slices.Equal(chunks[from:from+len(outputs)], outputs) {
			return from, true
		}
	}
	return 0, false
}

func addGaps(to *stats.Blocks, stamps []clients.Stamp) {
	for i := 1; i < len(stamps); i++ {
		to.Add(stats.Millis(max(stamps[i].Sub(stamps[i-1]), 0)))
	}
}

// itl returns all gaps between outputs, and those added since the call before.
func (g *gaps) itl() (all, latest []stats.Set) {
	both, latestOfBoth := g.both.Sets()
	only, latestOfOnly := g.itlOnly.Sets()
	return slices.Concat(both, only), slices.Concat(latestOfBoth, latestOfOnly)
}

// summarize copies the gaps once, for both metrics.
func (g *gaps) summarize() (itl, tpoc report.Metric) {
	both, _ := g.both.Sets()
	itlOnly, _ := g.itlOnly.Sets()
	tpocOnly, _ := g.tpocOnly.Sets()
	room := make([]float64, 0, stats.Len(both)+max(stats.Len(itlOnly), stats.Len(tpocOnly)))
	with := func(only []stats.Set) report.Metric {
		values := room
		for _, block := range slices.Concat(both, only) {
			values = append(values, block...)
		}
		return report.Summarize(values)
	}
	itl = with(itlOnly)
	if stats.Len(itlOnly)+stats.Len(tpocOnly) == 0 {
		return itl, itl
	}
	return itl, with(tpocOnly)
}
