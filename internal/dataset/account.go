package dataset

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/escape"
)

// A Use is what became of a member of an entry.
type Use int

// The uses.
const (
	AsBody Use = iota
	AsPrompt
	AsTime
	AsDelay
	AsSession
	AsInput
	AsOutput
	AsBlocks

	Sent
	Replaced
	LeftOut
	Stray // left out, though nothing shows that it is the log's own
	uses
)

var useNames = [...]string{"body", "prompt", "time", "delay", "session", "input", "output", "blocks", "sent", "replaced", "left out", "unknown, and left out"}

// An Account says how the entries so far were read.
type Account struct {
	Form    Form
	Members [uses]Counts // entries that have each
	CutLine string       // the place of a last line that is cut short

	TimeUnit  time.Duration // of the timestamps; 0 for dates, or if there are none
	DelayUnit time.Duration
	assumed   bool // TimeUnit is only the usual one
	likeDays  bool // the first is as large as a date in a spreadsheet
	fractions bool // some timestamp has one
}

func (a *Account) count(as Use, name string) { a.Members[as].Add(name, 1) }

// countRest counts the members that have a value and no use.
func (a *Account) countRest(ms members) {
	for _, m := range ms {
		if !m.used && !IsEmpty(m.value) {
			a.count(LeftOut, m.name)
		}
	}
}

// Uses lists what became of each member, such as: time from "ts" (9); sent "messages" (9); left out "response" (8).
func (a *Account) Uses() string {
	var parts []string
	for use, counts := range a.Members {
		if counts == nil {
			continue
		}
		verb := useNames[use]
		if Use(use) < Sent {
			verb += " from"
		}
		parts = append(parts, verb+" "+counts.Quoted())
	}
	return strings.Join(parts, "; ")
}

// Quoted is String for the names of members.
func (cs Counts) Quoted() string {
	cs = slices.Clone(cs)
	for i, c := range cs {
		if c.What != otherKinds {
			cs[i].What = quoted(c.What)
		}
	}
	return cs.String()
}

// CheckColumns returns an error if serving.columns names what no entry has had.
func (rd *Reader) CheckColumns() error {
	c := rd.Columns
	if !slices.ContainsFunc(rd.Members[:], func(cs Counts) bool { return cs != nil }) { // it has no entries
		return nil
	}
	for use, name := range [...]string{c.Body, c.Prompt, c.Time, c.Delay, c.Session, c.Input, c.Output, c.Blocks} {
		if name != "" && !strings.EqualFold(name, config.NoColumn) && rd.Members[use] == nil {
			others := slices.Concat(rd.Members[Sent:]...)
			return fmt.Errorf("serving.columns names %s for the %s, and no entry has that, or can use it; they have %s", quoted(name), useNames[use], cmp.Or(others.Quoted(), "no others"))
		}
	}
	return nil
}

// UnitDoubt says why the times of so many entries may be in another unit, if they may.
func (a *Account) UnitDoubt(entries int, span time.Duration) string {
	const sparse, dense = 5 * time.Second, 20 * time.Millisecond // from one entry to the next
	gap := span / time.Duration(max(entries-1, 1))
	other, setting := span/1000, "ms"
	switch {
	case a.likeDays && a.fractions && span < time.Duration(entries)*dense:
		return "its times look like a spreadsheet's days since 1900, and are taken for " + UnitName(a.TimeUnit) + ": save them as dates, or set serving.time_unit if that is right"
	case !a.assumed || span == 0:
		return ""
	case a.TimeUnit == time.Millisecond && gap < dense:
		other, setting = span*1000, "s"
	case a.TimeUnit != time.Second || a.fractions || gap <= sparse:
		return ""
	}
	return fmt.Sprintf("its %d entries span %v if their times are in %s, as they are taken to be, and %v with serving.time_unit=%s: set that to say which",
		entries, span.Round(time.Millisecond), UnitName(a.TimeUnit), other.Round(time.Millisecond), setting)
}

var soundsLikeTime = regexp.MustCompile(`time($|stamp|[_ ])|date$|(^|[_ ])(ts?|at|when)$|^(ts_|created|start)|arriv`)

// UnreadTime says which member may hold the times of a file that is read as having none, if one may.
func (rd *Reader) UnreadTime() string {
	for _, c := range slices.Concat(rd.Members[LeftOut], rd.Members[Stray]) {
		if rd.Members[AsTime] == nil && rd.Columns.Time == "" && soundsLikeTime.MatchString(c.What) {
			return fmt.Sprintf("it has no timestamp: if %s says when a request is due, set serving.columns to {time: %s}, and else to {time: none}",
				quoted(c.What), escape.Cut(c.What, 40))
		}
	}
	return ""
}
