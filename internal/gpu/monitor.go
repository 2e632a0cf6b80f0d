package gpu

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/prom"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/secret"
)

const (
	period = 200 * time.Millisecond // between readings

	firstWait = 20 * time.Second // a driver that must load takes several

	// quietWait is how long utilisation may take to fall after a load. Other work is looked for once in lookEvery.
	quietWait, lookEvery = smiMean * 3 / 2, 10 * time.Second
)

type source interface {
	first(context.Context) (reading, error)
	// watch hands over each fresh reading, until ctx ends or it fails.
	watch(ctx context.Context, take func(reading)) error
}

// A Monitor reads some GPUs, in one round at a time.
type Monitor struct {
	source  source
	mean    time.Duration // over which it averages power
	hider   *secret.Hider
	devices []string // those to keep; nil for all
	gpus    int      // that it keeps

	looked       clock.Time // for other work
	otherWork    *float64
	sawOtherWork bool
	worked       map[string]bool // by index: whether a GPU was ever at work, if that is known
	failure      error           // the first, in a round
}

// Open takes a first reading, and fails if there is none. An exporter is read through pages.
func Open(ctx context.Context, cfg config.GPU, pages prom.Reader, hider *secret.Hider) (*Monitor, error) {
	m := &Monitor{source: newSMI(), mean: smiMean, hider: hider, worked: map[string]bool{}}
	if !IsLocal(cfg) {
		u, _ := url.Parse(cfg.Source) // the settings have been validated
		if strings.Trim(u.Path, "/") == "" {
			u.Path = "/metrics"
		}
		m.source, m.mean = exporter{pages, u}, 0
	}
	m.devices = strings.FieldsFunc(cfg.Devices, func(r rune) bool { return strings.ContainsRune(`,; []"'`, r) })
	ctx, cancel := context.WithTimeoutCause(ctx, firstWait, fmt.Errorf("no answer within %v", firstWait))
	defer cancel()
	r, err := m.source.first(ctx)
	if err != nil {
		return nil, fmt.Errorf("gpu.source: %s cannot be read: %s", secret.SafeURL(cfg.Source), m.inWords(err))
	}
	for _, name := range m.devices {
		if !slices.ContainsFunc(r.devices, func(d device) bool { return d.goesBy(name) }) {
			return nil, fmt.Errorf("gpu.devices: %.60q is not the index or the UUID of any of the %d GPUs of gpu.source", name, len(r.devices))
		}
	}
	m.gpus = len(m.chosen(r).devices)
	return m, nil
}

// IsLocal reports whether the GPUs that are read are this machine's.
func IsLocal(cfg config.GPU) bool { return strings.EqualFold(cfg.Source, config.NvidiaSMI) }

func (m *Monitor) inWords(err error) string { return escape.Cut(m.hider.Hide(err.Error()), 400) }

func (m *Monitor) chosen(r reading) reading {
	r.devices = slices.DeleteFunc(slices.Clone(r.devices), func(d device) bool { return len(m.devices) > 0 && !slices.ContainsFunc(m.devices, d.goesBy) })
	return r
}

// Watch reads the GPUs until its result is called. Call it when no request is under way: it first looks for other work.
func (m *Monitor) Watch(ctx context.Context) (stop func() metrics.GPURound) {
	ctx, cancel := context.WithCancel(ctx)
	var samples []metrics.GPUSample
	latest := make(chan metrics.GPUSample, 1)
	var before reading
	take := func(r reading) {
		if r = m.chosen(r); len(r.devices) != m.gpus { // a sum would lack one
			return
		}
		s := r.sample(before)
		s.Mean, before = m.mean, r
		samples = append(samples, s)
		m.noteWork(r)
		select {
		case latest <- s:
		default:
		}
	}
	var watching sync.WaitGroup
	watching.Go(func() {
		for ctx.Err() == nil {
			if err := m.source.watch(ctx, take); ctx.Err() == nil {
				m.failure = cmp.Or(m.failure, err)
			}
			_ = clock.Clock{Portable: true}.SleepUntil(ctx, clock.Now().Add(period)) // the loop finds an ended ctx
		}
	})
	if m.looked == 0 || clock.Now().Sub(m.looked) > lookEvery {
		m.otherWork = awaitQuiet(ctx, latest)
		m.looked = clock.Now()
		m.sawOtherWork = m.sawOtherWork || m.otherWork != nil && *m.otherWork >= metrics.GPUIdle
	}
	began := clock.Now()
	return func() metrics.GPURound {
		ended := clock.Now()
		cancel()
		watching.Wait()
		return metrics.GPURound{From: began, To: ended, Samples: samples, OtherWork: m.otherWork}
	}
}

// awaitQuiet returns how busy the GPUs are once an earlier load no longer shows, or nil if no reading says.
func awaitQuiet(ctx context.Context, samples <-chan metrics.GPUSample) (busy *float64) {
	began, enough := clock.Now(), time.After(quietWait)
	for {
		select {
		case s := <-samples:
			if s.Busy == nil || *s.Busy < metrics.GPUIdle {
				return s.Busy
			} else if s.At.Sub(began) >= smiMean {
				busy = s.Busy
			}
		case <-enough:
			return busy
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *Monitor) noteWork(r reading) {
	for _, d := range r.devices {
		if share, known := d.values[busy]; known {
			m.worked[d.index] = m.worked[d.index] || share >= metrics.GPUIdle
		}
	}
}

// Remarks says what could not be read, and which GPUs may not be the server's.
func (m *Monitor) Remarks() (remarks remark.List) {
	if m.failure != nil {
		remarks.Warnf("gpu.source could not always be read: %s", m.inWords(m.failure))
	}
	if m.sawOtherWork && m.gpus > 1 && len(m.devices) == 0 {
		remarks.Warnf("other work on any of the %d GPUs can excuse a slowdown: if the server uses only some, set gpu.devices", m.gpus)
	}
	var idle []string
	for index, worked := range m.worked {
		if !worked {
			idle = append(idle, escape.Cut(index, 20))
		}
	}
	if slices.Sort(idle); idle != nil {
		remarks.Warnf("GPU %s stayed idle, and counts in the power, the memory and the joules: if the server does not use it, set gpu.devices, or another gpu.source", strings.Join(idle, ", "))
	} else if m.gpus > 1 {
		remarks.Routinef("the power and the memory are sums over %d GPUs; gpu.devices chooses among them", m.gpus)
	}
	return remarks
}
