package metrics

import (
	"slices"

	"github.com/tarebench/tare/clients"
)

// A baseline's figures compare only with those of answers that are read as its own were. Releases whose runs
// lack baseline.Run.CheckedAnswers believed every count, timed all its tokens, and knew fewer kinds of output.

// asReadEarlier returns a record as those releases made it, and whether that differs.
func asReadEarlier(rec clients.Record) (earlier clients.Record, differs bool) {
	differs = rec.Refuted != nil || rec.UnseenTokens > 0 || rec.RareOutputs != nil
	if rec.Refuted != nil {
		rec.Usage.Completion = rec.Refuted
	}
	if rec.RareOutputs != nil && len(rec.RareOutputs) < len(rec.Outputs) && rec.Choices == nil { // with no other output, they failed it
		usual, rare := []clients.Stamp(nil), rec.RareOutputs
		for _, at := range rec.Outputs {
			if len(rare) > 0 && rare[0] == at {
				rare = rare[1:]
			} else {
				usual = append(usual, at)
			}
		}
		rec.Outputs = usual
	}
	rec.UnseenTokens, rec.SummaryChunks, rec.WholeChunks = 0, 0, 0
	return rec, differs
}

// AsReadEarlier returns a round as those releases would have had it, and whether that differs.
func (s Sequence) AsReadEarlier() (earlier Sequence, differs bool) {
	earlier = slices.Clone(s)
	for i := range earlier {
		earlier[i].Record, _ = asReadEarlier(s[i].Record)
		differs = differs || s[i].OK() && TTFT(&s[i].Record) != TTFT(&earlier[i].Record)
	}
	return earlier, differs
}

// An earlierLoad pools the same records as its Load, as those releases read them.
type earlierLoad struct {
	*Load
	differs bool
}

// GateAsEarlier makes the rounds those of such a release. The Summary and the objectives stay as they are. Call it before Add.
func (l *Load) GateAsEarlier() {
	if l.pathway.MakesTokens {
		l.earlier = &earlierLoad{Load: NewLoad(l.cfg)}
	}
}

func (e *earlierLoad) add(rec *clients.Record) {
	earlier, differs := asReadEarlier(*rec)
	e.differs = e.differs || differs
	e.Add(&earlier)
}

// endRound returns what stands in for a round that l is about to end.
func (e *earlierLoad) endRound(l *Load, requests int) LoadRound {
	e.round.least, e.stalls = l.round.least, l.stalls
	round := e.EndRound(requests)
	round.IsReadAsEarlier = e.differs
	return round
}
