package metrics

import (
	"cmp"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
)

// A PageFigure is one figure of a server's Prometheus page.
type PageFigure int

// The gauges, and then the counters.
const (
	PageWaiting PageFigure = iota
	PageRunning
	PageKVCacheUsed
	PageAcceptRate // of the latest batch

	PagePreemptions
	PageCacheHits
	PageCacheAsked
	PageExternalHits  // in a cache outside the engine
	PageExternalAsked // only what the engine's own cache missed
	PageAccepted
	PageDrafted
	PageGenerated // gives no figure, but tells one server from another
)

// IsCounter reports whether f only grows.
func (f PageFigure) IsCounter() bool { return f >= PagePreemptions }

// IsShare reports whether f runs from 0 to 1.
func (f PageFigure) IsShare() bool { return f == PageKVCacheUsed || f == PageAcceptRate }

// A Page is one reading of a server's Prometheus page. Within a round, its counters never fall or go.
type Page struct {
	At      clients.Stamp
	Figures map[PageFigure]float64
}

var gaugeNames = map[PageFigure]string{
	PageWaiting: report.MetricServerWaiting, PageRunning: report.MetricServerRunning, PageKVCacheUsed: report.MetricServerKVCacheUsed,
}

// growth holds by how much some counters grew.
type growth map[PageFigure]float64

// add counts from 0 a counter that appears, since a labelled one is shown only from its first count.
func (g growth) add(from, to Page) {
	for f, v := range to.Figures {
		if f.IsCounter() {
			g[f] += v - from.Figures[f]
		}
	}
}

// figures returns the totals that the counters give, by name.
func (g growth) figures() map[string]float64 {
	figures := map[string]float64{}
	if n, ok := g[PagePreemptions]; ok {
		figures[report.TotalServerPreemptions] = n
	}
	hits, local := g[PageCacheHits]
	externalHits, external := g[PageExternalHits]
	// Each token is asked of the engine's own cache first, unless that is off.
	if asked := max(g[PageCacheAsked], g[PageExternalAsked]); asked > 0 && (local || external) {
		figures[report.TotalServerCacheHitFraction] = min((hits+externalHits)/asked, 1)
	}
	if accepted, ok := g[PageAccepted]; ok && g[PageDrafted] > 0 {
		figures[report.TotalServerDraftAcceptedFraction] = min(accepted/g[PageDrafted], 1)
	}
	return figures
}

type stamped struct {
	at    clients.Stamp
	value float64
}

// AddPages adds what a server's page showed during some rounds. The first reading of a round
// and the last are taken outside its load, and count only for the counters.
func (s *Summary) AddPages(rounds [][]Page) {
	whole, series := growth{}, map[string][]stamped{}
	var acceptRates []float64
	for _, pages := range rounds {
		for i := 1; i < len(pages); i++ {
			page, since := pages[i], growth{}
			whole.add(pages[i-1], page)
			since.add(pages[i-1], page)
			figures := since.figures()
			for f, name := range gaugeNames {
				if v, ok := page.Figures[f]; ok && (i < len(pages)-1 || i == 1) {
					figures[name] = v
				}
			}
			if v := page.Figures[PageAcceptRate]; v > 0 {
				acceptRates = append(acceptRates, v)
				figures[report.TotalServerDraftAcceptedFraction] = v
			}
			for name, v := range figures {
				series[name] = append(series[name], stamped{page.At, v})
			}
		}
	}
	total := func(name string) *float64 {
		if v, ok := whole.figures()[name]; ok {
			return &v
		}
		return nil
	}
	s.Totals.ServerPreemptions = total(report.TotalServerPreemptions)
	s.Totals.ServerCacheHitFraction = total(report.TotalServerCacheHitFraction)
	s.Totals.ServerDraftAcceptedFraction = cmp.Or(total(report.TotalServerDraftAcceptedFraction), report.Summarize(acceptRates).Mean)
	s.addSeries(series)
}

func (s *Summary) addSeries(series map[string][]stamped) {
	for _, name := range gaugeNames {
		var values []float64
		for _, point := range series[name] {
			values = append(values, point.value)
		}
		if values != nil && s.Metrics != nil {
			s.Metrics[name] = report.Summarize(values)
		}
	}
	if s.Timeline == nil || len(series) == 0 {
		return
	}
	s.Timeline.Server = map[string][]report.Moment{}
	for name, points := range series {
		s.Timeline.Server[name] = s.axis.moments(func(yield func(clients.Stamp, float64) bool) {
			for _, point := range points {
				if point.at >= s.axis.from && !yield(point.at, point.value) {
					return
				}
			}
		})
	}
}
