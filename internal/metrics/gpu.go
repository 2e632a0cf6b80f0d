package metrics

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// A GPUSample is one fresh reading of a server's GPUs. What it lacks is nil.
type GPUSample struct {
	At   clients.Stamp
	Mean time.Duration // before At, over which Watts is averaged

	Watts, MemoryMiB *float64 // of all together
	Busy, Celsius    *float64 // the highest
	ClockMHz         *float64 // the lowest of those at work

	Throttled *float64 // as a share of the time
	Cause     string

	Joules *float64 // by a counter
	Since  clients.Stamp
}

// PowerCap is the Cause of throttling that a GPU meets in ordinary work.
const PowerCap = "its power cap"

// GPUIdle is the share of the time under which a GPU has no work to speak of.
const GPUIdle = 0.05

// A GPURound is what was read during one round.
type GPURound struct {
	From, To  clients.Stamp
	Samples   []GPUSample
	OtherWork *float64 // how busy the GPUs were before it
}

// State returns what a golden file keeps of the round, or nil if nothing was read in it.
func (r GPURound) State() *baseline.GPU {
	samples := samplesIn(r.Samples, stretch{r.From, r.To})
	if samples == nil && r.OtherWork == nil {
		return nil
	}
	share := func(v *float64) float64 { return math.Round(min(orZero(v), 1)*1000) / 1000 }
	state := &baseline.GPU{
		Throttled: share(meanOf(samples, func(s GPUSample) *float64 { return s.Throttled })), OtherWork: share(r.OtherWork),
		ClockMHz: math.Round(orZero(meanOf(samples, func(s GPUSample) *float64 { return s.ClockMHz }))),
	}
	if state.Throttled > 0 {
		state.Cause = causeIn(samples)
	}
	return state
}

func samplesIn(all []GPUSample, span stretch) (samples []GPUSample) {
	for _, s := range all {
		if span.holds(s.At) {
			samples = append(samples, s)
		}
	}
	return samples
}

func valuesIn(samples []GPUSample, of func(GPUSample) *float64) (values []float64) {
	for _, s := range samples {
		if v := of(s); v != nil {
			values = append(values, *v)
		}
	}
	return values
}

func meanOf(samples []GPUSample, of func(GPUSample) *float64) *float64 {
	return report.Summarize(valuesIn(samples, of)).Mean
}

// causeIn returns the one that throttled longest.
func causeIn(samples []GPUSample) (cause string) {
	lost := map[string]float64{}
	for _, s := range samples {
		if lost[s.Cause] += orZero(s.Throttled); lost[s.Cause] > lost[cause] {
			cause = s.Cause
		}
	}
	return cause
}

var gpuGauges = map[string]func(GPUSample) *float64{
	report.MetricGPUPower:       func(s GPUSample) *float64 { return s.Watts },
	report.MetricGPUMemory:      func(s GPUSample) *float64 { return s.MemoryMiB },
	report.MetricGPUUtilization: func(s GPUSample) *float64 { return s.Busy },
	report.MetricGPUClock:       func(s GPUSample) *float64 { return s.ClockMHz },
	report.MetricGPUTemperature: func(s GPUSample) *float64 { return s.Celsius },
}

// AddGPU adds what was read of the GPUs in the time that s is of. The timeline gets all rounds.
func (s *Summary) AddGPU(rounds []GPURound) {
	if rounds == nil || s.Metrics == nil {
		return
	}
	var all, measured []GPUSample
	spans := s.spans
	for _, r := range rounds {
		all = append(all, samplesIn(r.Samples, stretch{r.From, r.To})...)
		if s.spans == nil {
			spans = append(spans, stretch{r.From, r.To})
		}
	}
	for _, span := range spans {
		measured = append(measured, samplesIn(all, span)...)
	}
	for name, of := range gpuGauges {
		if values := valuesIn(measured, of); values != nil {
			s.Metrics[name] = report.Summarize(values)
		}
	}
	s.Totals.GPUThrottledFraction = meanOf(measured, func(s GPUSample) *float64 { return s.Throttled })
	s.Add(gpuTroubles(rounds, measured, s.Totals.GPUThrottledFraction))
	if perS := s.Totals.OutputTokensPerS; perS != nil && s.spans != nil && measured != nil {
		watts, remarks := meanPower(all, spans)
		if s.Add(remarks); watts != nil {
			s.Totals.JoulesPerOutputToken = report.Figure(*watts / *perS)
		}
	}
	s.addGPUSeries(all)
}

func gpuTroubles(rounds []GPURound, measured []GPUSample, throttled *float64) (remarks remark.List) {
	const noticeable = 0.05
	switch {
	case measured == nil:
		remarks.Warnf("gpu.source gave no fresh reading in the measured time, so there is no figure of the GPU: its values were stale, or the run too short; " +
			"DCGM's exporter refreshes every 30 s, unless it is started with -c 1000")
	case throttled == nil:
		remarks.Notef("gpu.source does not say whether the GPU was throttled, so only a lower clock can show that")
	case *throttled > noticeable:
		remarks.Warnf("the GPU was throttled %.0f%% of the time, by %s", 100**throttled, causeIn(measured))
	}
	busiest := slices.MaxFunc(rounds, func(a, b GPURound) int { return cmp.Compare(orZero(a.OtherWork), orZero(b.OtherWork)) })
	if other := orZero(busiest.OtherWork); other >= GPUIdle {
		remarks.Warnf("other work was using the GPU: it was %.0f%% busy while tare had no request under way, and the power and the joules include that", 100*other)
	}
	return remarks
}

// meanPower prefers a counter of energy. It is nil if the readings leave out much of the time.
func meanPower(all []GPUSample, spans []stretch) (watts *float64, remarks remark.List) {
	const fewest, brief = 3, 2 * time.Second
	var length, unread, counted time.Duration
	var joules float64
	var lagging, whole []GPUSample
	for _, span := range spans {
		samples := slices.DeleteFunc(samplesIn(all, span), func(s GPUSample) bool { return s.Watts == nil && s.Joules == nil })
		length += span.length()
		unread += unreadIn(span, samples)
		for _, s := range samples {
			if s.Joules != nil && s.Since >= span.from {
				joules, counted = joules+*s.Joules, counted+s.At.Sub(s.Since)
			}
			if s.At.Add(-s.Mean) >= span.from {
				whole = append(whole, s)
			} else {
				lagging = append(lagging, s)
			}
		}
	}
	power := gpuGauges[report.MetricGPUPower]
	gauge := meanOf(whole, power)
	switch n := len(whole) + len(lagging); {
	case n == 0:
		remarks.Warnf("gpu.source gave no power, or not of every GPU, so there are no joules for a token")
	case unread > length/4 || n < fewest && length > brief:
		remarks.Warnf("gpu.source gave only %d fresh readings of power in %s s, and was stale or silent in between, so there are no joules for a token", n, stats.Short(length.Seconds()))
	case counted > 0 && (gauge == nil || counted > max(length/2, brief)):
		return new(joules / counted.Seconds()), remarks
	case gauge != nil:
		return gauge, remarks
	case meanOf(lagging, power) != nil:
		remarks.Warnf("each round was shorter than the second over which the GPU averages its power, so the joules for a token are too low: set serving.duration_s")
		return meanOf(lagging, power), remarks
	}
	return nil, remarks
}

// unreadIn adds up the times without a reading that are far longer than is usual.
func unreadIn(span stretch, samples []GPUSample) (unread time.Duration) {
	const times, least = 3, 1500 * time.Millisecond
	var gaps []time.Duration
	from := span.from
	for _, s := range samples {
		gaps, from = append(gaps, s.At.Sub(from)), s.At
	}
	usual := time.Duration(0)
	if len(gaps) > 0 {
		usual = slices.Sorted(slices.Values(gaps))[len(gaps)/2]
	}
	for _, gap := range append(gaps, span.to.Sub(from)) {
		if gap > max(times*usual, least) {
			unread += gap
		}
	}
	return unread
}

func (s *Summary) addGPUSeries(samples []GPUSample) {
	if s.Timeline == nil {
		return
	}
	series := map[string][]report.Moment{}
	for name, of := range gpuGauges {
		series[name] = s.axis.moments(func(yield func(clients.Stamp, float64) bool) {
			for _, sample := range samples {
				if v := of(sample); v != nil && s.axis.holds(sample.At) && !yield(sample.At, *v) {
					return
				}
			}
		})
	}
	if s.Totals.JoulesPerOutputToken != nil {
		series[report.TotalJoulesPerOutputToken] = joulesOverTime(series[report.MetricGPUPower], s.Timeline.Load[report.TotalOutputTokensPerS], s.Timeline.SliceS)
	}
	for name, moments := range series {
		if moments == nil {
			continue
		} else if s.Timeline.Server == nil {
			s.Timeline.Server = map[string][]report.Moment{}
		}
		s.Timeline.Server[name] = moments
	}
}

// joulesOverTime divides each power by the throughput of the second up to it, since that of one short slice may be nothing.
func joulesOverTime(power, throughput []report.Moment, sliceS float64) (joules []report.Moment) {
	for _, p := range power {
		var tokensPerS stats.Set
		for _, t := range throughput {
			if end := p.AtS + sliceS; t.AtS < end && t.AtS > end-max(sliceS, 1) {
				tokensPerS = append(tokensPerS, t.P50)
			}
		}
		if len(tokensPerS) > 0 && tokensPerS.Mean() > 0 {
			joules = append(joules, report.Moment{AtS: p.AtS, P50: p.P50 / tokensPerS.Mean(), Max: p.Max / tokensPerS.Mean()})
		}
	}
	return joules
}
