package workload

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/dataset"
	"github.com/tarebench/tare/internal/remark"
)

// A file is read this far past the part that is used, since its entries may be out of order.
const (
	lookaheadEntries = 10_000
	lookaheadBytes   = 32 << 20
)

// The prefixes of what an opening counts.
const (
	skipped    = "skipped: "
	unreplayed = "not replayed: "
	misfit     = "misfit"      // its ids do not fit its length
	unlimited  = "unlimited"   // a body with no limit on its answer
	withPrompt = "with prompt" // a body with no messages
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

	counts, spareCounts dataset.Counts // of the entries within the bounds, and of those after the last such
}

func newOpening(cfg config.Serving) opening {
	const century = float64(100 * 365 * 24 * time.Hour)
	return opening{requests: Bound(cfg), span: time.Duration(min(float64(cfg.Duration)*cfg.TraceSpeed, century))}
}

// isBeyond reports whether an entry that follows so many requests lies past the bounds.
func (o *opening) isBeyond(at time.Duration, requests int) bool {
	return !o.lazy && (o.requests > 0 && requests >= o.requests || o.span > 0 && at-o.earliest >= o.span)
}

// count counts something of the next entry, or an entry that is skipped.
func (o *opening) count(what string) { o.spareCounts.Add(what, 1) }

func (o *opening) keepCounts() {
	for _, c := range o.spareCounts {
		o.counts.Add(c.What, c.N)
	}
	o.spareCounts = o.spareCounts[:0]
}

// end notes that the file has no more.
func (o *opening) end() {
	o.whole = true
	if o.lazy || o.spare == 0 {
		o.keepCounts()
	}
}

// counted returns the counts whose names have a prefix, without it.
func (o *opening) counted(prefix string) (counts dataset.Counts) {
	for _, c := range o.counts {
		if what, ok := strings.CutPrefix(c.What, prefix); ok {
			counts.Add(what, c.N)
		}
	}
	return counts
}

func (o *opening) endsEarly() bool { return o.whole && o.span > 0 && o.latest-o.earliest < o.span }

// add counts an entry, and reports whether enough has been read.
func (o *opening) add(at time.Duration, turns, bytes int) (enough bool) {
	if o.entries == 0 {
		o.earliest, o.latest = at, at
	}
	o.unsorted = o.unsorted || at < o.latest
	o.earliest, o.latest = min(o.earliest, at), max(o.latest, at)
	beyond := o.isBeyond(at, o.turns)
	if !beyond {
		o.keepCounts()
	}
	if o.lazy || beyond {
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
	if counts := o.counted(skipped); counts != nil {
		remarks.Warnf("%s has entries that are skipped: %v", setting, counts)
	}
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

// onlySkipped continues the error for a file that has nothing to send.
func (o *opening) onlySkipped() string {
	if counts := o.counted(skipped); counts != nil {
		return ", only " + counts.String()
	}
	return ""
}
