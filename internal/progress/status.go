package progress

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/stats"
)

// A Status is a Meter at one moment.
type Status struct {
	Label               string
	SoFar               string // what the steps before came to, if that is worth showing
	Done, Total, Failed int
	Share               float64       // of the step that is done, from 0 to 1
	Left                time.Duration // with the steps that are known to follow; 0 if that is not known
	PerS                float64       // requests that ended, over the step so far
	TTFT, TPOT          stats.Set     // of the latest requests, in milliseconds
}

// leastShare of a step must be done before its pace says anything, since the first requests take a while to end.
const leastShare = 0.1

// Status holds up the measurement only for as long as a copy takes.
func (m *Meter) Status() Status {
	s, who := m.step.Load(), *cmp.Or(m.who.Load(), new(""))
	if s == nil {
		return Status{Label: who + "starting"}
	}
	s.mu.Lock()
	now := Status{Label: who + s.label, SoFar: *cmp.Or(m.soFar.Load(), new("")), Done: s.done, Total: s.total, Failed: s.failed}
	latest := s.latest
	s.mu.Unlock()

	elapsed := max(time.Since(s.began), 1)
	now.PerS = float64(now.Done) / elapsed.Seconds()
	if s.total > 0 {
		now.Share = float64(now.Done) / float64(s.total)
	}
	if s.length > 0 {
		now.Share = max(now.Share, elapsed.Seconds()/s.length.Seconds())
	}
	now.Share = min(now.Share, 1)
	if now.Share >= leastShare || s.length > 0 {
		now.Left = time.Duration(float64(elapsed) / now.Share * (1 - now.Share + float64(m.more.Load())))
	}
	var ttft, tpot []time.Duration
	for _, r := range latest {
		if r.TTFT > 0 {
			ttft = append(ttft, r.TTFT)
		}
		if r.TPOT > 0 {
			tpot = append(tpot, r.TPOT)
		}
	}
	now.TTFT = stats.OfDurations(ttft)
	now.TPOT = stats.OfDurations(tpot)
	return now
}

// Place says how far the run is, such as "round 2, 12 of 32 requests, about 8s left".
func (s Status) Place() string {
	parts := []string{s.Label}
	if s.Total > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d requests", s.Done, s.Total))
	} else if s.Done > 0 {
		parts = append(parts, fmt.Sprintf("%d requests", s.Done))
	}
	if s.Left > 0 {
		parts = append(parts, fmt.Sprintf("about %v left", max(s.Left.Round(time.Second), time.Second)))
	}
	return strings.Join(parts, ", ")
}

// Figures gives the verdicts so far, and once a request has ended the rate, the failures and the running percentiles.
func (s Status) Figures() string {
	if s.Done == 0 {
		return s.SoFar
	}
	text := strings.TrimPrefix(fmt.Sprintf("%s; %.1f requests/s, %d failed", s.SoFar, s.PerS, s.Failed), "; ")
	if len(s.TTFT) > 0 {
		text += fmt.Sprintf(", TTFT p50 %.1f p99 %.1f ms", s.TTFT.Percentile(50), s.TTFT.Percentile(99))
	}
	if len(s.TPOT) > 0 {
		text += fmt.Sprintf(", TPOT p50 %.1f ms", s.TPOT.Percentile(50))
	}
	return text
}

func (s Status) String() string { return strings.TrimSuffix(s.Place()+"; "+s.Figures(), "; ") }
