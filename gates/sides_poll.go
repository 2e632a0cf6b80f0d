package gates

import (
	"context"
	"time"

	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/target"
)

// beginRound times and polls a side until its result is called.
func (s *sides) beginRound(ctx context.Context, of metrics.Side) (end func()) {
	began, stopPolling := time.Now(), s.poll(ctx, of)
	return func() {
		s.all[of].lastRound = time.Since(began)
		stopPolling()
	}
}

// poll reads the Prometheus page of a side until its result is called. A reading may cost a
// server time, so both sides of a paired run are polled, or neither.
func (s *sides) poll(ctx context.Context, of metrics.Side) (stop func()) {
	url, wanted := s.metricsURL(of)
	if !wanted || s.profiling {
		return func() {}
	}
	poller := &s.all[of].poller
	if s.pollingEnded {
		poller.Skip()
		return func() {}
	}
	source := s.conn(of).MetricsPage(url)
	if c, launched := s.all[of].Target.(*target.Command); launched {
		source.Launch = c.Launches
	}
	stopPoller := poller.Poll(ctx, source)
	return func() {
		stopPoller()
		s.pollingEnded = s.pollingEnded || poller.GivenUp()
	}
}

// metricsURL returns where the page of a side is, or nothing for /metrics at its root.
func (s *sides) metricsURL(of metrics.Side) (url string, wanted bool) {
	url, wanted = s.cfg.MetricsPage()
	if url == "" || len(s.all) == 1 {
		return url, wanted
	}
	path, onCandidate := s.conn(metrics.Candidate).PathOf(url)
	if of == metrics.Reference {
		url = s.conn(of).URLOf(path)
	}
	return url, onCandidate
}

// pollRemarks says what became of server.metrics.
func (s *sides) pollRemarks() remark.List {
	remarks := s.all[metrics.Candidate].poller.Remarks()
	if len(s.all) == 1 || s.conn(metrics.Candidate) == nil {
		return remarks
	}
	const why = "since a reading may slow a server"
	given, _ := s.cfg.MetricsPage()
	_, polled := s.metricsURL(metrics.Candidate)
	reference := &s.all[metrics.Reference].poller
	switch {
	case reference.GivenUp():
		remarks.Notef("the page of server.metrics could not be read on the reference, or is of several replicas, so neither server was polled from then on, %s", why)
	case given != "" && len(reference.Rounds) > 0:
		remarks.Notef("the path of server.metrics was polled on the reference too, %s; the figures are the candidate's", why)
	case given != "" && !polled:
		remarks.Notef("server.metrics is not under the candidate's URL, so the reference's page is not known, and neither was polled, %s", why)
	}
	return remarks
}

// pages returns the readings of the candidate's page, round by round.
func (s *sides) pages() [][]metrics.Page { return s.all[metrics.Candidate].poller.Rounds }
