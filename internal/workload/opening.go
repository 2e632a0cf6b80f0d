package workload

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/dataset"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/remark"
)

// A file is read this far past the part that is used, since its entries may be out of order.
const (
	lookaheadEntries = 10_000
	lookaheadBytes   = 32 << 20
)

// A tally counts what the entries of a file have that is not sent as it is.
type tally struct {
	skipped, unreplayed dataset.Counts

	misfits    int // entries whose ids do not fit their length
	unlimited  int // bodies with no limit on their answer
	withPrompt int // bodies with no messages
}

func (t *tally) add(other tally) {
	t.skipped.AddAll(other.skipped)
	t.unreplayed.AddAll(other.unreplayed)
	t.misfits += other.misfits
	t.unlimited += other.unlimited
	t.withPrompt += other.withPrompt
}

// An opening decides how much of a file a round needs.
type opening struct {
	cfg     config.Serving
	setting string // that names the file

	requests int           // the bound on them, or 0
	span     time.Duration // the bound on the file's own time, or 0
	lazy     bool          // how much is needed shows only under load

	entries, turns    int
	earliest, latest  time.Duration
	unsorted          bool
	spare, spareBytes int  // read in a row past the bounds
	whole             bool // the file's end was reached

	tally         // of the entries within the bounds
	pending tally // of those after the last such, and of the next entry
}

func newOpening(ctx context.Context, cfg config.Serving, setting string) opening {
	progress.Begin(ctx, "reading "+setting, 0)
	const century = float64(100 * 365 * 24 * time.Hour)
	return opening{cfg: cfg, setting: setting, requests: Bound(cfg), span: time.Duration(min(float64(cfg.Duration)*cfg.TraceSpeed, century))}
}

// isBeyond reports whether an entry that follows so many requests lies past the bounds.
func (o *opening) isBeyond(at time.Duration, requests int) bool {
	return !o.lazy && (o.requests > 0 && requests >= o.requests || o.span > 0 && at-o.earliest >= o.span)
}

func (o *opening) keepCounts() {
	o.tally.add(o.pending)
	o.pending = tally{}
}

// end notes that the file has no more.
func (o *opening) end() {
	o.whole = true
	if o.lazy || o.spare == 0 {
		o.keepCounts()
	}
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

// remarks says what was read of the file.
func (o *opening) remarks(form string) (remarks remark.List) {
	extent := fmt.Sprintf("it has %d entries to send", o.entries)
	if !o.whole {
		extent = fmt.Sprintf("only its first %d entries were read", o.entries)
	}
	if span := o.latest - o.earliest; span > 0 {
		extent += fmt.Sprintf(", which span %v as recorded", span.Round(time.Millisecond))
	}
	remarks.Notef("%s is read as %s: %s", o.setting, form, extent)
	if o.cfg.InputTokens != defaults.InputTokens {
		remarks.Notef("serving.input_tokens is not used, since the file has its own lengths")
	}
	if o.skipped != nil {
		remarks.Warnf("%s has entries that are skipped: %v", o.setting, o.skipped)
	}
	switch {
	case o.unsorted && o.whole:
		remarks.Notef("%s is not in the order of its times, and is played in that order", o.setting)
	case o.unsorted:
		remarks.Warnf("%s is not in the order of its times, and only its opening was read: earlier entries may follow, so sort it", o.setting)
	}
	return remarks
}

// scaled returns when an entry is due, at the speed that the settings give.
func (o *opening) scaled(at time.Duration) time.Duration {
	return time.Duration(min(float64(at-o.earliest)/o.cfg.TraceSpeed, math.MaxInt64/4))
}

// nothingToSend returns the error of a file that gave no entry.
func (o *opening) nothingToSend(path string) error {
	if o.skipped != nil {
		return fmt.Errorf("%s has no request to send, only %v", path, o.skipped)
	}
	return fmt.Errorf("%s has no request to send", path)
}
