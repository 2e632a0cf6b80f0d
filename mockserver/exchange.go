package mockserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"

	"github.com/gorilla/websocket"

	"github.com/tarebench/tare/internal/clock"
)

const mostRequestBytes = 64 << 20

// An exchange is one request being served.
type exchange struct {
	*Handler
	w       http.ResponseWriter
	r       *http.Request
	pathway string

	conn     *acceptedConn // nil under a server that Listen did not make
	received clock.Time
	page     *page           // set once the request is accepted
	ws       *websocket.Conn // set once it is upgraded
	answered bool            // so it is too late to refuse
}

func newExchange(h *Handler, w http.ResponseWriter, r *http.Request, pathway string) *exchange {
	conn, _ := r.Context().Value(connKey{}).(*acceptedConn)
	return &exchange{Handler: h, w: w, r: r, pathway: pathway, conn: conn}
}

// arrived returns when the bytes that were read last reached the mock.
func (x *exchange) arrived() clock.Time {
	if x.conn != nil {
		return x.conn.wire.Arrived()
	}
	return clock.Now()
}

// accept enters the request in the book.
func (x *exchange) accept() {
	id := cmp.Or(x.r.Header.Get("X-Tare-Request-Id"), x.r.Header.Get("X-Veeksha-Request-Id"))
	x.page = x.book.open(id, x.pathway, x.received)
}

// readJSON reads the whole request, stamps it as received, and only then parses it.
func readJSON[T any](x *exchange) (body T, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(x.w, x.r.Body, mostRequestBytes))
	x.received = x.arrived()
	if err != nil {
		return body, &rejection{http.StatusBadRequest, "cannot read the body: " + err.Error()}
	}
	if kind, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type")); kind != "application/json" {
		return body, &rejection{http.StatusUnsupportedMediaType, "want Content-Type application/json"}
	}
	if err := json.Unmarshal(data, &body); err != nil {
		return body, &rejection{http.StatusBadRequest, "the body is not the JSON that this path takes: " + err.Error()}
	}
	return body, nil
}

// finish tells the client of a rejection. Any other error means that the client
// has left.
func (x *exchange) finish(err error) {
	if x.ws != nil {
		_ = x.ws.Close()
	}
	if r, ok := errors.AsType[*rejection](err); ok && !x.answered {
		r.write(x.w)
	}
}

func quote(s string) []byte {
	data, _ := json.Marshal(s) // a string always encodes
	return data
}
