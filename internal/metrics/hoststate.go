package metrics

import (
	"cmp"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/stats"
)

// HostState returns the readings of one round as a golden file keeps them.
func HostState(readings []host.Reading) (state baseline.Host) {
	var wanted, stolen time.Duration
	for _, r := range readings {
		if r.Probe > 0 { // else none was taken, or the clock is too coarse
			state.ProbeMS = append(state.ProbeMS, stats.Millis(r.Probe))
			state.Pressure = append(state.Pressure, r.Pressure)
		}
		wanted += r.Wanted
		stolen += r.Stolen
	}
	if wanted > 0 {
		state.Stolen = float64(stolen) / float64(wanted)
	}
	return state
}

// Host returns the host's state during the round.
func (s Sequence) Host() baseline.Host {
	readings := make([]host.Reading, len(s))
	for i := range s {
		readings[i] = s[i].Host
	}
	state := HostState(readings)
	for i := range s {
		state.GPU = cmp.Or(s[i].GPU, state.GPU)
	}
	return state
}
