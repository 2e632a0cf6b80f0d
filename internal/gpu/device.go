// Package gpu reads the state of a server's GPUs while the server is measured.
package gpu

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/metrics"
)

// A field is one thing that is read of a GPU.
type field int

const (
	watts field = iota
	memoryMiB
	busy // a share of the time
	clockMHz
	celsius

	// Counters.
	joules
	powerCapped // by the same measure as elapsed
	tooHot
	elapsed // absent if they are in seconds
)

// A device is one reading of one GPU. A value that it does not give is absent.
type device struct {
	index, uuid string
	values      map[field]float64

	hasFlags  bool   // it says whether it is throttled now
	throttled string // why
	isPart    bool   // of a GPU whose first partition has the power of all
}

// A reading is of all GPUs at one time.
type reading struct {
	at      clock.Time
	devices []device
}

func (d device) goesBy(name string) bool {
	return name == d.index || d.uuid != "" && strings.EqualFold(name, d.uuid)
}

func (r reading) equals(other reading) bool {
	return slices.EqualFunc(r.devices, other.devices, func(a, b device) bool { return maps.Equal(a.values, b.values) })
}

// sum is nil unless every GPU has the field, since that of some would pass for that of all.
func (r reading) sum(f field) *float64 {
	total := 0.0
	for _, d := range r.devices {
		v, has := d.values[f]
		if !has && (!d.isPart || f == memoryMiB) {
			return nil
		}
		total += v
	}
	return &total
}

// most is nil if no GPU has the field.
func (r reading) most(f field) (most *float64) {
	for _, d := range r.devices {
		if v, has := d.values[f]; has && (most == nil || v > *most) {
			most = &v
		}
	}
	return most
}

// A GPU is at work from this share of the time on. Under it, its clock may be low to save power.
const atWork = 0.3

func (r reading) slowestClock() (slowest *float64) {
	for _, d := range r.devices {
		share, known := d.values[busy]
		if mhz := d.values[clockMHz]; mhz > 0 && known && share >= atWork && (slowest == nil || mhz < *slowest) {
			slowest = &mhz
		}
	}
	return slowest
}

// sample takes the counters since an earlier reading of the same GPUs, which may be zero.
func (r reading) sample(before reading) metrics.GPUSample {
	s := metrics.GPUSample{At: r.at, Watts: r.sum(watts), MemoryMiB: r.sum(memoryMiB), Busy: r.most(busy), ClockMHz: r.slowestClock(), Celsius: r.most(celsius)}
	throttled := func(share float64, cause string) {
		if s.Throttled == nil || share > *s.Throttled {
			s.Throttled, s.Cause = &share, cause
		}
	}
	// A GPU that idles beside one at work slows nothing.
	counts := func(d device) bool {
		share, known := d.values[busy]
		return !known || share >= metrics.GPUIdle || *s.Busy < metrics.GPUIdle
	}
	for _, d := range r.devices {
		if d.hasFlags && d.throttled != "" && counts(d) {
			throttled(1, d.throttled)
		} else if d.hasFlags {
			throttled(0, "")
		}
	}
	if len(before.devices) != len(r.devices) {
		return s
	}
	grown := reading{devices: slices.Clone(r.devices)}
	for i, d := range r.devices {
		grew := map[field]float64{elapsed: r.at.Sub(before.at).Seconds()}
		for f, v := range d.values {
			if was, had := before.devices[i].values[f]; had && f >= joules && v >= was { // one that fell began anew
				grew[f] = v - was
			}
		}
		grown.devices[i].values = grew
		for f, cause := range map[field]string{powerCapped: causePower, tooHot: causeHeat} {
			if lost, has := grew[f]; has && grew[elapsed] > 0 && counts(d) {
				throttled(math.Min(lost/grew[elapsed], 1), cause)
			}
		}
	}
	if used := grown.sum(joules); used != nil && *used > 0 {
		s.Joules, s.Since = used, before.at
	}
	return s
}

// Why a GPU is throttled.
const (
	causePower    = metrics.PowerCap
	causeHeat     = "heat"
	causeHardware = "a hardware slowdown"
)
