package prom

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/secret"
)

// A Fleet polls the pages of one server, or of its replicas. Use none of its members during a Poll.
type Fleet struct{ pollers []*Poller }

// Poll is Poller.Poll for each page. The sources must be those of the same replicas every time.
func (f *Fleet) Poll(ctx context.Context, sources []Source) (stop func()) {
	for len(f.pollers) < len(sources) {
		f.pollers = append(f.pollers, &Poller{})
	}
	stops := make([]func(), len(sources))
	f.each(func(i int) { stops[i] = f.pollers[i].Poll(ctx, sources[i]) })
	return func() { f.each(func(i int) { stops[i]() }) }
}

func (f *Fleet) each(do func(i int)) {
	var all sync.WaitGroup
	for i := range f.pollers {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

// Skip stands for a Poll, in a round that is not polled.
func (f *Fleet) Skip() {
	for _, p := range f.pollers {
		p.Skip()
	}
}

// GivenUp reports whether no page is read any more.
func (f *Fleet) GivenUp() bool {
	return f.pollers != nil && !slices.ContainsFunc(f.pollers, func(p *Poller) bool { return !p.GivenUp() })
}

// Rounds returns the readings of all pages as one server's.
func (f *Fleet) Rounds() (rounds [][]metrics.Page) {
	if f.pollers == nil {
		return nil
	}
	for n := range f.pollers[0].Rounds {
		var replicas [][]metrics.Page
		for _, p := range f.pollers {
			replicas = append(replicas, p.Rounds[n])
		}
		rounds = append(rounds, metrics.SumPages(replicas))
	}
	return rounds
}

// Replicas yields the readings of each page by its name, if there are several.
func (f *Fleet) Replicas(yield func(name string, rounds [][]metrics.Page) bool) {
	for _, p := range f.pollers {
		if len(f.pollers) > 1 && !yield(p.name(), p.Rounds) {
			return
		}
	}
}

// name is the page's URL, less its secrets and what most have in common.
func (p *Poller) name() string {
	u := *p.source.URL
	u.Scheme, u.User = "", nil
	return p.source.Hider.Hide(strings.TrimSuffix(strings.TrimPrefix(secret.SafeURL(u.String()), "//"), "/metrics"))
}

// Remarks says what could not be read, and what bears on the figures.
func (f *Fleet) Remarks() (remarks remark.List) {
	if len(f.pollers) == 1 {
		return f.pollers[0].Remarks("the page of server.metrics")
	}
	lacking := false
	for _, p := range f.pollers {
		remarks.Add(p.Remarks("the page of the replica " + p.name()))
		lacking = lacking || slices.ContainsFunc(p.Rounds, func(pages []metrics.Page) bool { return len(pages) < 2 })
	}
	if lacking {
		remarks.Warnf("a round in which some page of server.metrics was not read gives no figure for all replicas together")
	}
	return remarks
}
