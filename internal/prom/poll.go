package prom

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/secret"
)

// The pause between readings is restShare times what they take, within bounds, so that a page that
// is costly to make is asked for less often.
const (
	restShare           = 4
	leastRest, mostRest = 200 * time.Millisecond, time.Second
)

// lateAfter is how long a reading may take with no remark.
const lateAfter = 800 * time.Millisecond

// A Source is the Prometheus page of one server.
type Source struct {
	Reader Reader
	URL    *url.URL
	Model  string // whose series count
	Hider  *secret.Hider
	IsMix  bool // those of all models count
	Launch int  // differs when tare has started the server anew
}

// A Poller reads a server's Prometheus page during the rounds of a run, over all its launches.
// Use none of its members during a Poll.
type Poller struct {
	Rounds [][]metrics.Page

	source     Source
	counters   counters
	needsModel bool          // in the query, as llama-server's router does
	took       time.Duration // the latest reading
	rest       time.Duration // after it
	silent     atomic.Bool   // it timed out
	givenUp    bool

	tries, failures, late, restarts int
	firstFailure                    string
	chosen, passedOver              string // as in a reading
}

// GivenUp reports whether the page is no longer read, since no try would give figures.
func (p *Poller) GivenUp() bool { return p.givenUp }

// Skip stands for a Poll, in a round that is not polled.
func (p *Poller) Skip() { p.Rounds = append(p.Rounds, nil) }

// Poll reads a page until its result is called. Counters need a reading before the load and one
// after, so Poll and its result each wait for one, unless the page has stopped answering.
func (p *Poller) Poll(ctx context.Context, source Source) (stop func()) {
	p.Skip()
	if p.givenUp {
		return func() {}
	}
	isNew := p.counters.totals == nil || source.Launch != p.source.Launch
	if isNew {
		p.counters = newCounters()
	}
	p.source = source
	breaksBefore := p.counters.breaks
	p.rest = 0
	if !p.silent.Load() {
		p.record(ctx)
	}
	during, cancel := context.WithCancel(ctx)
	ending := make(chan struct{})
	var polling sync.WaitGroup
	polling.Go(func() { p.recordUntil(during, ending) })
	return func() {
		defer cancel()
		close(ending)
		if p.silent.Load() {
			cancel()
		}
		polling.Wait()
		if !p.silent.Load() {
			p.record(ctx)
		}
		if isNew || p.counters.breaks > breaksBefore {
			p.lookForReplicas(ctx)
		}
		p.restarts += p.counters.breaks - breaksBefore
		if p.counters.ofSeveralServers() {
			clear(p.Rounds)
		}
	}
}

func (p *Poller) recordUntil(ctx context.Context, ending <-chan struct{}) {
	for !p.givenUp {
		select {
		case <-time.After(p.rest):
			p.record(ctx)
		case <-ending:
			return
		case <-ctx.Done():
			return
		}
	}
}

// lookForReplicas takes some readings at once, since the few of a short round may not show a balancer.
func (p *Poller) lookForReplicas(ctx context.Context) {
	const readings, wait = 12, 500 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for i := 0; i < readings && len(p.counters.totals) > 0 && !p.givenUp; i++ {
		if _, err := p.read(ctx); err != nil {
			return
		}
	}
}

// record adds a reading to the round, or counts its failure.
func (p *Poller) record(ctx context.Context) {
	if p.givenUp {
		return
	}
	asked := time.Now()
	page, err := p.read(ctx)
	if ctx.Err() != nil {
		return
	}
	took := time.Since(asked)
	p.rest = min(max(restShare*min(took, p.took), leastRest), mostRest) // one slow reading changes nothing
	p.took = took
	p.silent.Store(errors.Is(err, errTooSlow))
	p.tries++
	if err != nil {
		p.fail(err)
		return
	}
	if took > lateAfter {
		p.late++
	}
	round := &p.Rounds[len(p.Rounds)-1]
	*round = append(*round, page)
}

// fail gives up only on a page that has never been read.
func (p *Poller) fail(err error) {
	const maxBytes = 300
	p.failures++
	_, lasting := errors.AsType[lastingError](err)
	p.givenUp = lasting && p.failures == p.tries
	if p.failures > 1 {
		return
	}
	p.firstFailure = escape.Cut(p.source.Hider.Hide(err.Error()), maxBytes)
	r, _ := errors.AsType[refusal](err)
	isMissing := r.status == http.StatusNotFound || r.status == http.StatusNotImplemented
	if isMissing && p.givenUp && !strings.Contains(r.words, "--metrics") {
		p.firstFailure += "; llama-server needs --metrics, and SGLang --enable-metrics"
	}
}

func (p *Poller) read(ctx context.Context) (metrics.Page, error) {
	text, err := p.get(ctx)
	if err != nil {
		return metrics.Page{}, err
	}
	at := clock.Now()
	model := p.source.Model
	if p.source.IsMix {
		model = ""
	}
	r, err := parsePage(text, model)
	if err != nil {
		return metrics.Page{}, err
	}
	if r.passedOver != "" {
		p.chosen, p.passedOver = r.chosen, r.passedOver
	}
	p.counters.take(r)
	p.givenUp = p.counters.ofSeveralServers()
	page := metrics.Page{At: at, Figures: r.gauges}
	maps.Copy(page.Figures, p.counters.totals)
	return page, nil
}

// get asks again, with the model's name, if the server says that it misses one.
func (p *Poller) get(ctx context.Context) ([]byte, error) {
	u := *p.source.URL
	query := u.Query()
	if p.needsModel {
		query.Set("model", p.source.Model)
		u.RawQuery = query.Encode()
	}
	text, err := p.source.Reader.Get(ctx, &u)
	r, _ := errors.AsType[refusal](err)
	if r.status == http.StatusBadRequest && strings.Contains(strings.ToLower(r.words), "model") && !query.Has("model") {
		p.needsModel = true
		return p.get(ctx)
	}
	return text, err
}

// Remarks says what could not be read of the page that goes by those words, and what bears on the figures.
func (p *Poller) Remarks(page string) (remarks remark.List) {
	if p.counters.ofSeveralServers() {
		remarks.Notef("the counters on %s keep falling, as when a balancer gives the pages of several replicas, so it gives no figure: "+
			"list the URL of each replica's own page", page)
		return remarks
	}
	switch p.failures {
	case 0:
	case p.tries:
		remarks.Notef("%s could not be read: %s", page, p.firstFailure)
	default:
		remarks.Notef("%s could not be read in %d of %d tries, so its figures have gaps: %s", page, p.failures, p.tries, p.firstFailure)
	}
	if p.late > 0 {
		remarks.Notef("%s came over %v late in %d of %d tries, so its figures may miss a peak", page, lateAfter, p.late, p.tries)
	}
	if p.restarts > 0 {
		remarks.Notef("the counters on %s began anew, which is taken for a restart of the server or a change of replica: "+
			"what it counted between those two readings is missing", page)
	}
	if p.passedOver != "" {
		remarks.Notef("%s has a figure under several names: %q was read, and not %q", page, p.chosen, p.passedOver)
	}
	return remarks
}
