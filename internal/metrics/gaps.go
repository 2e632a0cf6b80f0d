package metrics

import (
	"slices"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/ground/sample"
)

// gaps pools the gaps between outputs (ITL) and between all chunks (TPOC). Most are
// samples of both, and are kept once: eight bytes for each chunk.
type gaps struct{ both, itlOnly, tpocOnly []float64 }

func (g *gaps) add(rec *clients.Record) {
	if len(rec.Others) == 0 || len(rec.Choices) > 0 { // a chunk without output has no known choice
		for _, outputs := range byChoice(rec) {
			g.both = appendGaps(g.both, outputs)
		}
		return
	}
	chunks := slices.Concat(rec.Others, rec.Outputs)
	slices.Sort(chunks)
	from, found := indexOfRun(chunks, rec.Outputs)
	if !found {
		g.itlOnly = appendGaps(g.itlOnly, rec.Outputs)
		g.tpocOnly = appendGaps(g.tpocOnly, chunks)
		return
	}
	g.both = appendGaps(g.both, rec.Outputs)
	g.tpocOnly = appendGaps(g.tpocOnly, chunks[:from+1])
	g.tpocOnly = appendGaps(g.tpocOnly, chunks[from+len(rec.Outputs)-1:])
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

func appendGaps(to []float64, stamps []clients.Stamp) []float64 {
	for i := 1; i < len(stamps); i++ {
		to = append(to, sample.Millis(stamps[i].Sub(stamps[i-1])))
	}
	return to
}

// itl returns the gaps between outputs. They share their memory with g.
func (g *gaps) itl() []float64 {
	if len(g.itlOnly) == 0 {
		return g.both
	}
	return slices.Concat(g.both, g.itlOnly)
}

// tpoc uses the gaps up.
func (g *gaps) tpoc() []float64 { return append(g.both, g.tpocOnly...) }
