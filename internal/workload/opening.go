package workload

import (
	"context"
	"errors"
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

	models     dataset.Counts // that the entries name
	fixedMedia dataset.Counts // which cannot be varied, by kind

	media      int // that can
	renewed    int // bodies that take more than a tag at their very start to be new
	continuing int // bodies that ask for an answer to go on
	unlimited  int // bodies with no limit on their answer
	withPrompt int // bodies with no messages
}

func (t *tally) add(other tally) {
	t.skipped.AddAll(other.skipped)
	t.unreplayed.AddAll(other.unreplayed)
	t.models.AddAll(other.models)
	t.fixedMedia.AddAll(other.fixedMedia)
	t.media += other.media
	t.renewed += other.renewed
	t.continuing += other.continuing
	t.unlimited += other.unlimited
	t.withPrompt += other.withPrompt
}

// An opening decides how much of a file a round needs.
type opening struct {
	dataset.Reader
	cfg     config.Serving
	setting string // that names the file

	requests int           // the bound on them, or 0
	span     time.Duration // the bound on the file's own time, or 0
	lazy     bool          // how much is needed shows only under load

	timed   bool                     // the first entry has a time
	orphans map[string]time.Duration // the times of skipped entries, by their session

	entries, turns    int
	earliest, latest  time.Duration
	unsorted          bool
	spare, spareBytes int  // read in a row past the bounds
	whole             bool // the file's end was reached

	tally         // of the entries within the bounds
	pending tally // of those after the last such, and of the next entry
}

func newOpening(ctx context.Context, in setup, setting string) *opening {
	progress.Begin(ctx, "reading "+setting, 0)
	const century = float64(100 * 365 * 24 * time.Hour)
	cfg := in.cfg
	return &opening{
		Reader: dataset.Reader{Columns: cfg.Columns, Unit: dataset.UnitOf(cfg.TimeUnit), AsBefore: in.asBefore}, orphans: map[string]time.Duration{},
		cfg: cfg, setting: setting, requests: Bound(cfg), span: time.Duration(min(float64(cfg.Duration)*cfg.TraceSpeed, century)),
	}
}

// skip counts an entry that gives no request.
func (o *opening) skip(kind string, t dataset.Timing) {
	o.pending.skipped.Add(kind, 1)
	if t.Timed && t.Session != "" {
		o.orphans[t.Session] = t.At
	}
}

// admit returns why an entry cannot be played with the others, if it cannot. One that was to follow a skipped entry takes its time.
func (o *opening) admit(t *dataset.Timing, inSession bool) error {
	if at, isOrphan := o.orphans[t.Session]; isOrphan && !t.Timed && !inSession {
		t.Timed, t.At = true, at
	}
	if o.entries == 0 {
		o.timed = t.Timed
	}
	switch {
	case t.Timed && !o.timed:
		return errors.New("it has a timestamp, and the first entry has none: give all one, or none")
	case !t.Timed && o.timed && !inSession:
		return errors.New("it has no timestamp, and the first entry has one: give one to all that begin a session, or to none")
	case t.Delay > 0 && !inSession:
		o.pending.unreplayed.Add("delays before the first request of a session", 1)
	}
	return nil
}

// check returns the error of a file that lacks a column, or gave no entry.
func (o *opening) check(path string) error {
	switch err := o.CheckColumns(); {
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case o.entries > 0:
		return nil
	case o.skipped != nil:
		return fmt.Errorf("%s has no request to send, only %v", path, o.skipped)
	}
	return fmt.Errorf("%s has no request to send", path)
}

// checkLoad refuses settings that the file's own times, or its lack of them, would leave without effect.
func (o *opening) checkLoad() error {
	switch cfg := o.cfg; {
	case o.timed && (cfg.Rate > 0 || cfg.Rampup > 0):
		return fmt.Errorf("%s has times of its own, which serving.trace_speed scales: unset serving.rate and serving.rampup_s, or set serving.columns to {time: none}", o.setting)
	case !o.timed && o.DelayUnit == 0 && cfg.TraceSpeed != 1:
		return fmt.Errorf("serving.trace_speed has no effect, since the entries of %s have no timestamp", o.setting)
	}
	return nil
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

func (o *opening) endsEarly() bool {
	return o.timed && o.whole && o.span > 0 && o.latest-o.earliest < o.span
}

// add counts an entry, and reports whether enough has been read.
func (o *opening) add(at time.Duration, ownTime bool, turns, bytes int) (enough bool) {
	if o.entries == 0 {
		o.earliest, o.latest = at, at
	}
	o.unsorted = o.unsorted || at < o.latest && ownTime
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

// remarks gives the account of how the file was read.
func (o *opening) remarks(form string) (remarks remark.List) {
	extent := fmt.Sprintf("it has %d entries to send", o.entries)
	if !o.whole {
		extent = fmt.Sprintf("only its first %d entries were read", o.entries)
	}
	if o.turns > o.entries {
		extent += fmt.Sprintf(" (%d requests, turn by turn)", o.turns)
	}
	span := o.latest - o.earliest
	switch {
	case !o.timed:
		extent += ", with no times, so the settings give the load"
	case o.TimeUnit == 0:
		extent += fmt.Sprintf(", which span %v as recorded, by their dates", span.Round(time.Millisecond))
	default:
		extent += fmt.Sprintf(", which span %v as recorded, with times in %s", span.Round(time.Millisecond), dataset.UnitName(o.TimeUnit))
	}
	if o.DelayUnit > 0 {
		extent += "; delays are in " + dataset.UnitName(o.DelayUnit)
	}
	remarks.Notef("%s is read as %s, from %s: %s", o.setting, form, o.Form, extent)
	remarks.Routinef("the members of %s: %s", o.setting, o.Uses())
	for _, doubt := range []string{o.UnitDoubt(o.entries, span), o.UnreadTime()} {
		if doubt != "" {
			remarks.Warnf("%s: %s", o.setting, doubt)
		}
	}
	if o.CutLine != "" {
		remarks.Warnf("%s breaks off within its last entry, on %s, which is skipped", o.setting, o.CutLine)
	}
	if o.cfg.InputTokens != defaults.InputTokens {
		remarks.Notef("serving.input_tokens is not used, since the file has its own lengths")
	}
	if o.skipped != nil {
		remarks.Warnf("%s has entries that are skipped: %v", o.setting, o.skipped)
	}
	if o.unreplayed != nil {
		remarks.Warnf("%s has these, which are not replayed: %v", o.setting, o.unreplayed)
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
	return o.paused(at - o.earliest)
}

// paused returns how long a time of the file lasts at that speed.
func (o *opening) paused(d time.Duration) time.Duration {
	return time.Duration(min(float64(d)/o.cfg.TraceSpeed, math.MaxInt64/4))
}
