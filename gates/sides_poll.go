package gates

import (
	"context"
	"slices"
	"time"

	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/prom"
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

// poll reads the Prometheus pages of a side until its result is called. A reading may cost a
// server time, so both sides of a paired run are polled, or neither.
func (s *sides) poll(ctx context.Context, of metrics.Side) (stop func()) {
	urls := s.metricsURLs(of)
	if urls == nil || s.profiling {
		return func() {}
	}
	fleet := &s.all[of].fleet
	if s.pollingEnded {
		fleet.Skip()
		return func() {}
	}
	var sources []prom.Source
	for _, url := range urls {
		source := s.conn(of).MetricsPage(url)
		if c, launched := s.all[of].Target.(*target.Command); launched {
			source.Launch = c.Launches
		}
		sources = append(sources, source)
	}
	stopPolling := fleet.Poll(ctx, sources)
	return func() {
		stopPolling()
		s.pollingEnded = s.pollingEnded || fleet.GivenUp()
	}
}

// metricsURLs returns where the pages of a side are, as settings.Gates.MetricsPages does.
func (s *sides) metricsURLs(of metrics.Side) []string {
	urls := s.cfg.MetricsPages()
	for i, url := range urls {
		if url == "" || len(s.all) == 1 {
			continue
		}
		path, onCandidate := s.conn(metrics.Candidate).PathOf(url)
		if !onCandidate {
			return nil
		} else if of == metrics.Reference {
			urls[i] = s.conn(of).URLOf(path)
		}
	}
	return urls
}

// pollRemarks says what became of server.metrics.
func (s *sides) pollRemarks() remark.List {
	remarks := s.all[metrics.Candidate].fleet.Remarks()
	if len(s.all) == 1 || s.conn(metrics.Candidate) == nil {
		return remarks
	}
	const why = "since a reading may slow a server"
	isGiven := slices.ContainsFunc(s.cfg.MetricsPages(), func(url string) bool { return url != "" })
	reference := &s.all[metrics.Reference].fleet
	switch {
	case reference.GivenUp():
		remarks.Notef("the page of server.metrics could not be read on the reference, or is of several replicas, so neither server was polled from then on, %s", why)
	case isGiven && len(reference.Rounds()) > 0:
		remarks.Notef("the path of server.metrics was polled on the reference too, %s; the figures are the candidate's", why)
	case isGiven && s.metricsURLs(metrics.Candidate) == nil:
		remarks.Notef("server.metrics is not under the candidate's URL, so the reference's page is not known, and neither was polled, %s", why)
	}
	return remarks
}

// pages returns the readings of the candidate's pages, round by round.
func (s *sides) pages() [][]metrics.Page { return s.all[metrics.Candidate].fleet.Rounds() }
