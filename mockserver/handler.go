// Package mockserver serves inference protocols on a known schedule, and keeps a
// book of what it really did.
//
// A mock sends chunk i at start + First + i×Gap. Start is the arrival of the
// request on HTTP, and of the end of input on a WebSocket. The deadlines are
// absolute, so one late chunk does not delay the next. Each chunk is stamped just
// before it is written.
//
// The mocks are strict: a wrong path, method, header, body or order of messages
// is refused. They share no parser with package clients, so one mistake cannot
// hide on both sides.
//
// New gives a handler for httptest. Listen serves it with kernel stamps and one
// thread for all chunks. Start does that in a process of its own.
package mockserver

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/fault"
)

// A Schedule says when a mock sends the chunks of an answer.
type Schedule struct {
	First  time.Duration // from the start to chunk 0
	Gap    time.Duration // from one chunk to the next
	Chunks int           // default 1; a text request that states a length gets that many
}

// Due returns the offset of chunk i from the start.
func (s Schedule) Due(i int) time.Duration { return s.First + time.Duration(i)*s.Gap }

// Config says what a mock serves. The zero Config answers every pathway at once,
// with one chunk.
type Config struct {
	Text Schedule // the text pathways; embeddings and rerank answer after First
	TTS  Schedule // tts, realtime_tts and vajra_tts_stream
	STT  Schedule

	// Only, if set, names the one pathway to serve.
	Only string

	// Engine, if set, answers the text pathways, embeddings and rerank in place of the Text schedule.
	Engine *Engine

	Addr          string // for Listen and Start; default 127.0.0.1:0
	TLS           bool   // for Listen and Start: serve HTTPS, with a certificate made for the occasion
	Streams       int    // for Start: how many streams to expect at once
	PortableClock bool   // use plain timers and stamp after the read, even on Linux
}

// Model is the one model that a mock lists.
const Model = "tare-mock"

// A route is one pathway. Each registers itself in its own file.
type route struct {
	pathway, method, path string
	matches               func(*http.Request) bool // nil, unless two routes share a path
	serve                 func(*exchange) error
}

var routes []route

// register is for a variable's initialiser. An init function might come too late
// for a mock process, which serves from one.
func register(r route) bool { //nolint:unparam // an initialiser needs a value
	routes = append(routes, r)
	return true
}

// A Handler is a mock server.
type Handler struct {
	cfg    Config
	clock  clock.Clock
	faults fault.Set
	book   book
	engine *engine
}

// New returns a mock for any http.Server.
func New(cfg Config) *Handler {
	h := &Handler{cfg: cfg, clock: clock.Clock{Portable: cfg.PortableClock}}
	if cfg.Engine != nil {
		h.engine = newEngine(*cfg.Engine)
	}
	return h
}

// Records returns a copy of the record book, in order of arrival.
func (h *Handler) Records() []Record { return slices.Collect(h.book.all(h.faults)) }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet && h.serveControl(w, r.URL.Path) {
		return
	}
	problem := &rejection{http.StatusNotFound, "no such path on this mock: " + r.URL.Path}
	for _, rt := range routes {
		if rt.path != r.URL.Path || cmp.Or(h.cfg.Only, rt.pathway) != rt.pathway || (rt.matches != nil && !rt.matches(r)) {
			continue
		}
		if rt.method != r.Method {
			problem = &rejection{http.StatusMethodNotAllowed, rt.path + " wants " + rt.method}
			break
		}
		x := newExchange(h, w, r, rt.pathway)
		x.finish(rt.serve(x))
		return
	}
	problem.write(w)
}

func (h *Handler) serveControl(w http.ResponseWriter, path string) (served bool) {
	switch path {
	case "/health":
		_, _ = io.WriteString(w, "ok") // a client that has left needs no answer
	case "/v1/models":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"object":"list","data":[{"id":%q,"object":"model","created":0,"owned_by":"tare"}]}`, Model)
	case "/metrics":
		if h.engine == nil {
			return false
		}
		h.engine.writeMetrics(w)
	case "/preflight/records":
		w.Header().Set("Content-Type", "application/json")
		writeRecords(w, h.book.all(h.faults))
	default:
		return false
	}
	return true
}

// A rejection is a request that a strict mock will not serve.
type rejection struct {
	status  int
	message string
}

func (r *rejection) Error() string { return r.message }

func (r *rejection) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	fmt.Fprintf(w, `{"error":{"message":%s,"type":"invalid_request_error","code":%d}}`, quote(r.message), r.status)
}

// require returns a rejection that lists the needs that are not met.
func require(needs ...need) error {
	var missed []string
	for _, n := range needs {
		if !n.met {
			missed = append(missed, n.what)
		}
	}
	if missed == nil {
		return nil
	}
	return &rejection{http.StatusBadRequest, "want " + strings.Join(missed, "; ")}
}

type need struct {
	met  bool
	what string
}
