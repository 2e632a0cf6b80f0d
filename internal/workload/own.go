package workload

import (
	"cmp"
	"errors"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
)

// Own is a workload that a user wrote. Package gates describes it.
type Own interface {
	Key() map[string]string
	Schedule(round int) load.Schedule
}

var errOwnIsShaped = errors.New("the check has a workload of its own, so no serving. setting may give files, lengths, prefixes, turns, images or a ramp")

func ownSource(own Own, s config.Serving) source {
	return source{
		schedule:      func(round int, share Share) load.Schedule { return ownSchedule(own.Schedule(round), s, share) },
		describe:      func(key map[string]string) { describeOwn(own, key) },
		lengthSetting: "the length of the workload's prompts",
	}
}

// HasOwnLoad reports whether a user's workload leaves nothing of its load to the settings.
func (w *Serving) HasOwnLoad() bool {
	if w.own == nil {
		return false
	}
	s := w.own.Schedule(0)
	return s.OpenLoop || s.Concurrency > 0 || s.Duration > 0 || s.Window != nil
}

func describeOwn(own Own, key map[string]string) {
	key[sessionsKey] = "own"
	for _, name := range []string{"input", "num_requests", "output_tokens"} {
		delete(key, name)
	}
	for name, value := range own.Key() {
		key["own."+name] = value
	}
}

// ownSchedule labels the user's sessions, deals them to the shards, and gives them the load of the
// settings unless they have their own.
func ownSchedule(given load.Schedule, s config.Serving, share Share) load.Schedule {
	const stretch = 32
	paced := false
	if given.OpenLoop || given.Concurrency > 0 {
		share.AllSlots = given.Concurrency
	} else {
		paced = s.Rate > 0
	}
	if share.AllSlots > 0 { // or a shard would have no slot, which stands for no bound
		share.AllSlots = max(share.AllSlots, share.Count)
	}
	sessions := func(yield func(load.Session) bool) {
		if given.Sessions == nil {
			return
		}
		place, gaps, at := 0, steadyGaps(s, stretch, 0), time.Duration(0)
		for session := range given.Sessions {
			if paced {
				session.At = at
				at += gaps()
			}
			if share.Has(place) && !yield(labelled(session, place)) {
				return
			}
			place++
		}
	}
	schedule := load.Schedule{Sessions: sessions, OpenLoop: given.OpenLoop || paced, Concurrency: share.Slots(), Window: given.Window, Rampup: given.Rampup, Workers: given.Workers}
	if given.Window == nil {
		schedule.Duration = cmp.Or(given.Duration, s.Duration)
	}
	if len(given.Starts) >= schedule.Concurrency {
		schedule.Starts = given.Starts
	}
	return schedule
}

// repeated returns a round of own whose sessions begin again when they end.
func repeated(own Own, round int) load.Schedule {
	return load.Schedule{Sessions: func(yield func(load.Session) bool) {
		for more := true; more; {
			more = false
			sessions := own.Schedule(round).Sessions
			if sessions == nil {
				return
			}
			for session := range sessions {
				more = true
				if !yield(session) {
					return
				}
			}
		}
	}}
}

func labelled(s load.Session, place int) load.Session {
	return changed(s, nil, func(req clients.Request, prev *clients.Record) clients.Request {
		req.Session, req.Turn = place+1, 1
		if prev != nil {
			req.Turn += prev.Turn
		}
		return req
	})
}
