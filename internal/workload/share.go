package workload

import (
	"fmt"

	"github.com/tarebench/tare/config"
)

const closedLoopSlots = 8

// Slots returns the bound on sessions under way over all shards, or 0 for none.
func Slots(s config.Serving) int {
	k, _ := kindOf(s) // NewServing has the error
	return slotsOf(s, s.Rate > 0 || k.timed)
}

func slotsOf(s config.Serving, openLoop bool) int {
	switch {
	case s.Concurrency != nil:
		return *s.Concurrency
	case openLoop:
		return 0
	}
	return closedLoopSlots
}

// A Share is one shard's part of the one schedule. Sessions are dealt to the slots and slots
// to the shards, so a shard with a slot more has as many more sessions.
type Share struct {
	Index, Count int
	AllSlots     int // 0 is no bound
}

// Has reports whether the session at a place in the whole schedule, from 0, is this shard's.
func (s Share) Has(place int) bool {
	if s.AllSlots > 0 {
		place %= s.AllSlots
	}
	return place%s.Count == s.Index
}

// Slots returns this shard's bound on sessions under way, or 0 for none.
func (s Share) Slots() int { return (s.AllSlots + s.Count - 1 - s.Index) / s.Count }

// Fraction returns this shard's part of the load.
func (s Share) Fraction() float64 {
	if s.AllSlots > 0 {
		return float64(s.Slots()) / float64(s.AllSlots)
	}
	return 1 / float64(s.Count)
}

const tooFewForShards = "%s is %d, a total over all shards, and must be at least their number, %d"

func (s Share) check() error {
	if s.AllSlots > 0 && s.AllSlots < s.Count {
		return fmt.Errorf(tooFewForShards, "serving.concurrency", s.AllSlots, s.Count)
	}
	return nil
}
