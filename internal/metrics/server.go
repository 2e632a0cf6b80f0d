package metrics

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/stats"
)

// roundingMS allows for a server that states whole milliseconds.
const roundingMS = 2

// ServerTimings collects what a server says of its own work. Its metrics have
// names of their own, and never feed a figure of the client's.
type ServerTimings struct {
	wrong, checked int
	overlong       int // requests in which the server claims more time than the client saw
	example        string
	queueHidden    bool // some wire time holds a queue that the server did not report
}

// Add puts the timings of a successful request in s, under names that end in suffix.
func (st *ServerTimings) Add(s Samples, suffix string, rec *clients.Record) {
	t := rec.Timings
	if t == (clients.Timings{}) || !rec.OK() {
		return
	}
	st.checked++
	problem := ""
	for _, f := range []struct {
		name  string
		value *float64
	}{
		{report.MetricServerQueueWait, t.QueueWait}, {report.MetricServerExecution, t.Execution}, {report.MetricServerTotal, t.Total},
		{report.MetricServerTTFT, t.TTFT}, {report.MetricServerPrompt, t.Prompt}, {report.MetricServerDecode, t.Decode},
		{report.MetricServerTokensPerS, t.TokensPerS}, {report.MetricServerDecodeTokensPerS, t.DecodeTokensPerS},
	} {
		switch {
		case f.value == nil:
		case *f.value < 0: // such as -1 for "none": no sample
			problem = fmt.Sprintf("%s is %g", f.name, *f.value)
		default:
			s[f.name+suffix] = append(s[f.name+suffix], *f.value)
		}
	}
	if t.Total != nil && t.QueueWait != nil && t.Execution != nil {
		excess := *t.QueueWait + *t.Execution + orZero(t.Validation) + orZero(t.Tokenization) - *t.Total
		if t.Tokenization == nil { // else the parts are means over a batch, which takes longer
			excess = math.Abs(excess)
		}
		if excess > roundingMS+*t.Total/1000 {
			problem = fmt.Sprintf("queue wait %g + execution %g is not the total, %g ms", *t.QueueWait, *t.Execution, *t.Total)
		}
	}
	if problem != "" {
		st.wrong++
		st.example = cmp.Or(st.example, problem)
		return
	}
	inServer := t.Total
	if inServer == nil && t.Prompt != nil && t.Decode != nil {
		inServer = new(orZero(t.QueueWait) + *t.Prompt + *t.Decode)
		st.queueHidden = st.queueHidden || t.QueueWait == nil
	}
	if inServer == nil {
		return
	}
	wire := stats.Millis(streamEnd(rec).Sub(rec.Sent)) - *inServer
	if wire < -roundingMS {
		st.overlong++
		return
	}
	s[report.MetricWire+suffix] = append(s[report.MetricWire+suffix], wire)
}

// streamEnd returns the arrival of a response's last event. After a finish reason, Ended
// may hold the wait for a server that leaves its stream open.
func streamEnd(rec *clients.Record) clients.Stamp {
	if rec.FinishedAt == 0 {
		return rec.Ended
	}
	if n := len(rec.Others); n > 0 {
		return max(answerEnd(rec), rec.Others[n-1])
	}
	return answerEnd(rec)
}

func orZero[T int | float64](v *T) T {
	if v == nil {
		return 0
	}
	return *v
}

// Remarks returns what a reader needs to know of the server's timings.
func (st *ServerTimings) Remarks() (remarks remark.List) {
	if st.wrong > 0 {
		remarks.Warnf("the server's own timings do not add up in %d of %d requests, such as: %s", st.wrong, st.checked, st.example)
	}
	if st.overlong > 0 {
		remarks.Warnf("the server claims more time than the whole request took in %d of %d requests, so the time that it does not account for is not known there", st.overlong, st.checked)
	}
	if st.queueHidden {
		remarks.Routinef("this server reports no queue wait, so the time that it does not account for includes its queue")
	}
	return remarks
}
