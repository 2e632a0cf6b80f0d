package workload

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/media"
	"github.com/tarebench/tare/internal/settings"
)

// extras is what the settings add to the requests of any source: a model of the mix, images, and a client that leaves.
type extras struct {
	cfg     config.Serving
	mix     []settings.ModelShare
	picture media.Picture
}

func newExtras(s config.Serving) extras {
	e := extras{cfg: s, mix: settings.ModelMix(s)}
	if s.Images > 0 {
		e.picture = media.NewPicture(settings.ImageSize(s.ImageSize))
	}
	return e
}

func (e extras) describe(key map[string]string) {
	if e.mix != nil {
		var shares []string
		for _, m := range e.mix {
			shares = append(shares, fmt.Sprintf("%s:%.4g", m.Name, 100*m.Share))
		}
		key["models"] = strings.Join(shares, ",")
	}
	if size := settings.ImageSize(e.cfg.ImageSize); e.cfg.Images > 0 {
		key["images"] = fmt.Sprintf("%d × %dx%d images", e.cfg.Images, size.X, size.Y)
	}
	if !e.cfg.Streams() {
		key["answers"] = "whole"
	}
	if e.cfg.CancelFraction > 0 {
		key["cancel"] = fmt.Sprintf("%g%% leave after %v", 100*e.cfg.CancelFraction, e.cfg.CancelAfter)
	}
}

// evenly returns a number from 0 to 1 for each n. Those of any stretch of n are spread evenly, so
// that a short round has the shares that were asked for. The step must be irrational.
func evenly(n int, step float64, seed int) float64 {
	_, fraction := math.Modf(math.Abs(float64(n))*step + float64(seed%1000)*math.E)
	return fraction
}

// modelOf takes a session's number. It is empty without a mix.
func (e extras) modelOf(session int) (model string) {
	left := evenly(session, math.Sqrt2, e.cfg.Seed)
	for _, m := range e.mix {
		if model, left = m.Name, left-m.Share; left < 0 {
			break
		}
	}
	return model
}

// checkMix refuses a round of so many sessions if it would have none for some model.
func (e extras) checkMix(sessions int) error {
	missing := slices.Clone(e.mix)
	for session := 1; session <= sessions && len(missing) > 0; session++ {
		missing = slices.DeleteFunc(missing, func(m settings.ModelShare) bool { return m.Name == e.modelOf(session) })
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("a round has %d sessions, and none for %.80q, which has %.2g%% of serving.models: raise serving.num_requests or serving.duration_s, or its weight",
		sessions, missing[0].Name, 100*missing[0].Share)
}

func (e extras) withImages(req clients.Request) clients.Request {
	if e.cfg.Images == 0 {
		return req
	}
	return req.With(FreshImages(e.picture, e.cfg.Images)...)
}

// FreshImages returns n copies of a picture, which all differ.
func FreshImages(picture media.Picture, n int) []clients.Image {
	images := make([]clients.Image, n)
	for i := range images {
		images[i] = clients.Image{MediaType: media.MediaType, Data: picture.Fresh()}
	}
	return images
}

// complete gives its extras to a request of the round with that tag.
func (e extras) complete(req clients.Request, tag uint64) clients.Request {
	session := cmp.Or(req.Session, req.ID+1) // a plain request is a session of its own
	req.SessionID = cmp.Or(req.SessionID, sessionID(tag, session))
	req.Model = cmp.Or(req.Model, e.modelOf(session))
	if evenly(session+req.Turn*1_000_003, math.Phi, e.cfg.Seed) < e.cfg.CancelFraction {
		req.LeaveAfter, req.MeantToLeave = max(e.cfg.CancelAfter, time.Nanosecond), true
	}
	return e.withImages(req)
}

// sessionID differs from round to round, since the session with that number does.
func sessionID(tag uint64, session int) string {
	return "tare-" + strconv.FormatUint(tag>>24, 16) + "-s" + strconv.Itoa(session)
}

// addTo completes every request of some sessions, which may be nil.
func (e extras) addTo(sessions iter.Seq[load.Session], tag uint64) iter.Seq[load.Session] {
	if sessions == nil {
		return nil
	}
	complete := func(req clients.Request, _ *clients.Record) clients.Request { return e.complete(req, tag) }
	return func(yield func(load.Session) bool) {
		for s := range sessions {
			if !yield(changed(s, nil, complete)) {
				return
			}
		}
	}
}

// changed returns a session whose requests go through change, each with the record that it follows. The first follows prev.
func changed(s load.Session, prev *clients.Record, change func(clients.Request, *clients.Record) clients.Request) load.Session {
	s.First = change(s.First, prev)
	if next := s.Next; next != nil {
		s.Next = func(prev *clients.Record) (clients.Request, time.Duration, bool) {
			req, think, ok := next(prev)
			if ok {
				req = change(req, prev)
			}
			return req, think, ok
		}
	}
	if fork := s.Fork; fork != nil {
		s.Fork = func(prev *clients.Record) (forks []load.Session) {
			for _, f := range fork(prev) {
				forks = append(forks, changed(f, prev, change))
			}
			return forks
		}
	}
	return s
}

// Models returns those that the requests ask for by name.
func (w *Serving) Models() (names []string) {
	for _, m := range w.extras.mix {
		names = append(names, m.Name)
	}
	return append(names, w.source.models...)
}

// WithImages returns a request with the images that those of the run have, if they have any.
func (w *Serving) WithImages(req clients.Request) clients.Request { return w.extras.withImages(req) }
