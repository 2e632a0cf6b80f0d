package prom

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/secret"
)

const (
	pollEvery = 200 * time.Millisecond

	// edgeWait is how long a round may wait for the reading before it, and for the one after.
	edgeWait = 300 * time.Millisecond
)

// A Source is the Prometheus page of one server.
type Source struct {
	Reader Reader
	URL    *url.URL
	Model  string // whose series count
	Hider  *secret.Hider
}

// A Poller reads a server's Prometheus page during the rounds of a run, over all its launches.
type Poller struct {
	Rounds [][]metrics.Page

	tries, failures int
	firstFailure    string
	givenUp, slow   bool
}

// GivenUp reports whether the page is no longer read, since every try would fail. Do not call it during a Poll.
func (p *Poller) GivenUp() bool { return p.givenUp }

// Poll reads a page until its result is called.
func (p *Poller) Poll(ctx context.Context, source Source) (stop func()) {
	if p.givenUp {
		return func() {}
	}
	wait := edgeWait
	if p.slow {
		wait = 0
	}
	ctx, cancel := context.WithCancel(ctx)
	begun, ending, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	p.Rounds = append(p.Rounds, nil)
	go func() {
		defer close(ended)
		took := p.read(ctx, source)
		close(begun)
		for last := false; !last && !p.givenUp; took = p.read(ctx, source) {
			const restShare = 4 // a page that is costly to make is asked for less often
			select {
			case <-time.After(max(pollEvery, restShare*took)):
			case <-ending:
				last = true
			}
		}
	}()
	await(begun, wait)
	return func() {
		close(ending)
		slow := !await(ended, wait)
		cancel()
		<-ended
		p.slow = slow
	}
}

// await reports whether done was closed in time.
func await(done <-chan struct{}, wait time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(wait):
		return false
	}
}

func (p *Poller) read(ctx context.Context, source Source) (took time.Duration) {
	asked := clock.Now()
	page := metrics.Page{}
	text, err := source.Reader.Get(ctx, source.URL)
	page.At = clock.Now()
	if err == nil {
		page.Figures, err = parsePage(text, source.Model)
	}
	p.tries++
	if err == nil {
		round := &p.Rounds[len(p.Rounds)-1]
		*round = append(*round, page)
		return page.At.Sub(asked)
	}
	if ctx.Err() != nil || os.IsTimeout(err) {
		err = errors.New("it was too slow")
	}
	p.failures++
	p.firstFailure = cmp.Or(p.firstFailure, source.Hider.Hide(err.Error()))
	_, p.givenUp = errors.AsType[lastingError](err)
	return clock.Now().Sub(asked)
}

// Remarks says what could not be read.
func (p *Poller) Remarks() (remarks remark.List) {
	switch {
	case p.failures == 0:
	case p.failures == p.tries && strings.HasPrefix(p.firstFailure, "http "):
		remarks.Notef("the page of server.metrics could not be read: %s; llama-server needs --metrics, and SGLang --enable-metrics", p.firstFailure)
	case p.failures == p.tries:
		remarks.Notef("the page of server.metrics could not be read: %s", p.firstFailure)
	default:
		remarks.Notef("the page of server.metrics could not be read in %d of %d tries, so its figures have gaps: %s", p.failures, p.tries, p.firstFailure)
	}
	return remarks
}
