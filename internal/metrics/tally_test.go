package metrics_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	_ "github.com/tarebench/tare/internal/settings"
)

// request returns one that was sent on time, and ended with its one output.
func request(sent, ended float64) *clients.Record {
	return &clients.Record{Ready: at(sent), Dispatched: at(sent), PickedUp: at(sent), Sent: at(sent), Ended: at(ended), Outputs: []clients.Stamp{at(ended)}}
}

func TestLoadReachedLeavesOutTheTimeBetweenRounds(t *testing.T) {
	for openLoop, rate := range map[bool]float64{true: 4, false: 3} {
		tally := metrics.NewTally()
		for _, begin := range []float64{0, 60000} {
			for _, sent := range []float64{500, 0, 250} { // the one at 500 follows that at 0, and does not overlap it
				rec := request(begin+sent, begin+sent+500)
				rec.OpenLoop = openLoop
				tally.Add(rec)
			}
			tally.EndRound()
		}
		r := tally.Summary(true)
		assert.Equal(t, report.Totals{
			DurationS: 2, OutputTokens: 6, Chunks: 6, OutputTokensPerS: new(3.0), RequestsPerS: new(3.0),
			RatePerS: &rate, MeanConcurrency: new(1.5), PeakConcurrency: 2,
		}, r.Totals)
	}
}

func TestFailuresAreGroupedByCause(t *testing.T) {
	tally := metrics.NewTally()
	for _, failure := range []string{"timeout: a", "http 429: b", "http 429: c"} {
		cause, _, _ := strings.Cut(failure, ":")
		tally.Add(&clients.Record{Cause: cause, Error: failure, Resent: cause == "timeout"})
	}
	tally.Unsent(2)
	r := tally.Summary(true)
	assert.Equal(t, report.Requests{Scheduled: 5, Failed: 3, Unsent: 2, Failures: []report.Failure{
		{Cause: "http 429", Count: 2, Example: "http 429: b"}, {Cause: "timeout", Count: 1, Example: "timeout: a"},
	}}, r.Requests)
	assert.Equal(t, report.Totals{Resent: 1}, r.Totals)
	assert.Equal(t, report.Metric{}, r.Metrics[report.MetricReadyToSend], "stamps that were never taken give no sample")
	assert.Contains(t, r.Notes[0], "1 requests found their connection already closed")
}

func TestSoftWarning(t *testing.T) {
	for limit, stages := range map[time.Duration][]string{
		19: {report.MetricDispatchToPickup, report.MetricPickupToSend, report.MetricReadyToSend}, 50: {report.MetricReadyToSend}, 60: nil, 0: nil, -1: nil,
	} {
		tally := metrics.NewTally()
		tally.Add(&clients.Record{Ready: at(0), Dispatched: at(10), PickedUp: at(30), Sent: at(60), Cause: clients.CauseTimeout})
		r := tally.LatenessRemarks(limit * time.Millisecond)
		require.Len(t, r.Warnings, len(stages), limit)
		for i, stage := range stages {
			assert.Regexp(t, stage+` p99 is \d0.000 ms, above lifecycle_drift_warn_threshold_ms \(\d+\).*preflight`, r.Warnings[i])
		}
	}
}

func TestServerTimings(t *testing.T) {
	for name, c := range map[string]struct {
		timings clients.Timings
		want    map[string]float64
		says    string
	}{
		"none": {},
		"queued": {clients.Timings{QueueWait: new(4000.0), Execution: new(1000.0), Total: new(5000.0), TTFT: new(4100.0), TokensPerS: new(50.0)},
			map[string]float64{"server_queue_wait_ms": 4000, "server_execution_ms": 1000, "server_total_ms": 5000, "server_ttft_ms": 4100, "server_tokens_per_s": 50, "wire_ms": 10}, ""},
		"no token": {clients.Timings{QueueWait: new(10.0), Execution: new(20.0), Total: new(30.0), TokensPerS: new(0.0)},
			map[string]float64{"server_queue_wait_ms": 10, "server_execution_ms": 20, "server_total_ms": 30, "server_tokens_per_s": 0, "wire_ms": 4980}, ""},
		"out of order": {clients.Timings{QueueWait: new(0.0), Execution: new(150.0), Total: new(100.0)},
			map[string]float64{"server_queue_wait_ms": 0, "server_execution_ms": 150, "server_total_ms": 100}, "queue wait 0 + execution 150 is not the total, 100 ms"},
		"validation is part of the total": {clients.Timings{Validation: new(50.0), QueueWait: new(10.0), Execution: new(40.0), Total: new(101.0)},
			map[string]float64{"server_queue_wait_ms": 10, "server_execution_ms": 40, "server_total_ms": 101, "wire_ms": 4909}, ""},
		"-1 is no sample": {clients.Timings{TTFT: new(-1.0)}, nil, "server_ttft_ms is -1"},
		"no queue wait": {clients.Timings{Prompt: new(1000.0), Decode: new(10.0)},
			map[string]float64{"server_prompt_ms": 1000, "server_decode_ms": 10, "wire_ms": 4000}, "includes its queue"},
		"longer than the request": {clients.Timings{Total: new(6000.0)}, map[string]float64{"server_total_ms": 6000}, "claims more time"},
	} {
		var timings metrics.ServerTimings
		got, want, rec := metrics.Samples{}, metrics.Samples{}, request(0, 5010)
		rec.Timings = c.timings
		timings.Add(got, "/256", rec)
		r := timings.Remarks()
		for metric, v := range c.want {
			want[metric+"/256"] = []float64{v}
		}
		assert.Equal(t, want, got, name)
		said := strings.Join(slices.Concat(r.Warnings, r.Notes), "\n")
		assert.Contains(t, said, c.says, name)
		assert.Equal(t, c.says == "", said == "", name)
	}
}

func TestWireTimeLeavesOutTheWaitForASilentServer(t *testing.T) {
	rec := request(0, 100)
	rec.FinishedAt, rec.Others, rec.Ended = at(100), []clients.Stamp{at(102)}, at(5102)
	rec.Timings.Total = new(90.0)
	got := metrics.Samples{}
	new(metrics.ServerTimings).Add(got, "", rec)
	assert.Equal(t, []float64{12}, got["wire_ms"])
}

func TestLinesKeepEveryStamp(t *testing.T) {
	rec := request(10, 50)
	rec.Others, rec.Usage.Cached = []clients.Stamp{at(15), at(60)}, new(0)
	lines := []metrics.Line{metrics.NewLine(rec), metrics.NewLine(&clients.Record{Cause: "http 500", Error: "a\nb"})}
	assert.Equal(t, []float64{5, 40, 50}, []float64{*lines[0].TTFC, *lines[0].TTFT, *lines[0].E2E})

	var text bytes.Buffer
	require.NoError(t, metrics.Write(&text, slices.Values(lines)))
	assert.Contains(t, text.String(), `"prompt_tokens":null,"cached_tokens":0`)
	assert.Contains(t, text.String(), "\n"+`{"outcome":"failed","ttfc_ms":null,"ttft_ms":null`)

	var read []metrics.Line
	text.WriteString(`{"outcome":`)
	err := metrics.Read(&text, func(l *metrics.Line) error { read = append(read, *l); return nil })
	require.ErrorContains(t, err, "line 3")
	assert.Equal(t, lines, read)
}

func TestTimeline(t *testing.T) {
	assert.Nil(t, metrics.Timeline("m", func(func(clients.Stamp, float64) bool) {}))
	line := metrics.Timeline("m", func(yield func(clients.Stamp, float64) bool) {
		_ = yield(at(60000), 9) && yield(at(0), 1) && yield(at(1), 3) && yield(at(2), 2)
	})
	require.Len(t, line.Points, 2)
	assert.Equal(t, report.Moment{P50: 2, Max: 3}, line.Points[0])
	assert.InDelta(t, 59, line.Points[1].AtS, 1e-6)
}
