package workload

import (
	"fmt"
	"math"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/ground/remark"
)

// A file is read this far past the part that is used, since its entries may be out of order.
const (
	lookaheadEntries = 10_000
	lookaheadBytes   = 32 << 20
)

// An opening decides how much of a file a round needs.
type opening struct {
	requests int           // the bound on them, or 0
	span     time.Duration // the bound on the file's own time, or 0
	lazy     bool          // how much is needed shows only under load

	entries, turns    int
	earliest, latest  time.Duration
	unsorted          bool
	spare, spareBytes int  // read in a row past the bounds
	whole             bool // the file's end was reached
}

func newOpening(cfg config.Serving) opening {
	const century = float64(100 * 365 * 24 * time.Hour)
	return opening{requests: Bound(cfg), span: time.Duration(min(float64(cfg.Duration)*cfg.TraceSpeed, century))}
}

// add counts an entry, and reports whether enough has been read.
func (o *opening) add(at time.Duration, turns, bytes int) (enough bool) {
	if o.entries == 0 {
		o.earliest, o.latest = at, at
	}
	o.unsorted = o.unsorted || at < o.latest
	o.earliest, o.latest = min(o.earliest, at), max(o.latest, at)
	if o.lazy || o.requests > 0 && o.turns >= o.requests || o.span > 0 && at-o.earliest >= o.span {
		o.spare++
		o.spareBytes += bytes
	} else {
		o.spare, o.spareBytes = 0, 0
	}
	o.entries++
	o.turns += turns
	return o.spare >= lookaheadEntries || o.spareBytes >= lookaheadBytes
}

// remarks says what was read of the file that a setting names.
func (o *opening) remarks(setting, form string) (remarks remark.List) {
	extent := fmt.Sprintf("it has %d entries to send", o.entries)
	if !o.whole {
		extent = fmt.Sprintf("only its first %d entries were read", o.entries)
	}
	if span := o.latest - o.earliest; span > 0 {
		extent += fmt.Sprintf(", which span %v as recorded", span.Round(time.Millisecond))
	}
	remarks.Notef("%s is read as %s: %s", setting, form, extent)
	switch {
	case o.unsorted && o.whole:
		remarks.Notef("%s is not in the order of its times, and is played in that order", setting)
	case o.unsorted:
		remarks.Warnf("%s is not in the order of its times, and only its opening was read: earlier entries may follow, so sort it", setting)
	}
	return remarks
}

// scaled returns when an entry is due, at the speed that the settings give.
func (o *opening) scaled(at time.Duration, speed float64) time.Duration {
	return time.Duration(min(float64(at-o.earliest)/speed, math.MaxInt64/4))
}
