package workload

import (
	"fmt"
	"time"

	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
)

const (
	closedLoopSlots = 8

	// arrivalSeed is fixed, so that shards agree on one schedule and every run
	// offers the same one.
	arrivalSeed = 1
)

// Slots returns the bound on requests in flight over all shards, or 0 for none.
func Slots(s config.Serving) int {
	switch {
	case s.Concurrency != nil:
		return *s.Concurrency
	case s.Rate > 0:
		return 0
	}
	return closedLoopSlots
}

// A Share is one shard's part of the one schedule.
type Share struct {
	IDs      []int           // places in the whole schedule
	Arrivals []time.Duration // of each; nil in a closed loop
	Slots    int             // 0 is no bound
}

// Split returns the share of shard index of count. Requests are dealt to the slots
// and slots to the shards, so a shard with a slot more has as many more requests.
func Split(s config.Serving, index, count int) (Share, error) {
	slots := Slots(s)
	const tooFew = "%s is %d, a total over all shards, and must be at least their number, %d"
	switch {
	case s.NumRequests < count:
		return Share{}, fmt.Errorf(tooFew, "serving.num_requests", s.NumRequests, count)
	case slots > 0 && slots < count:
		return Share{}, fmt.Errorf(tooFew, "serving.concurrency", slots, count)
	}
	var arrivals []time.Duration
	if s.Rate > 0 {
		arrivals = load.Constant(s.NumRequests, s.Rate)
		if s.Arrival == "poisson" {
			arrivals = load.Poisson(s.NumRequests, s.Rate, arrivalSeed)
		}
	}
	share := Share{Slots: (slots + count - 1 - index) / count}
	for id := range s.NumRequests {
		place := id
		if slots > 0 {
			place %= slots
		}
		if place%count != index {
			continue
		}
		share.IDs = append(share.IDs, id)
		if arrivals != nil {
			share.Arrivals = append(share.Arrivals, arrivals[id])
		}
	}
	return share, nil
}
