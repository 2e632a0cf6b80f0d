package clients

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/tarebench/tare/internal/escape"
)

// What a value of Config.Headers may hold.
const (
	sessionMark = "{session}"
	requestMark = "{request}"
)

// ids holds those that a request's headers carry.
type ids struct{ request, session string }

func (sent ids) store(rec *Record) { rec.RequestID, rec.SessionID = sent.request, sent.session }

// header returns the headers of a request. The user's own come last, and win.
func (c *Builtin) header(req Request, own http.Header) (h http.Header, sent ids) {
	h = http.Header{"User-Agent": {"tare"}}
	maps.Copy(h, own)
	if c.cfg.APIKey != "" {
		h.Set("Authorization", "Bearer "+c.cfg.APIKey)
	} else if c.base.User != nil {
		h.Set("Authorization", basicAuth(c.base.User))
	}
	if c.pathway.sign != nil {
		c.pathway.sign(h, c.cfg.APIKey)
	}
	if c.cfg.SendID {
		h.Set(IDHeader, strconv.Itoa(req.ID))
	}
	requestID := newRequestID()
	h.Set(requestIDHeader, requestID)
	for name, values := range c.cfg.Headers {
		name = http.CanonicalHeaderKey(name)
		h[name] = nil
		for _, value := range values {
			h[name] = append(h[name], sent.fill(value, ids{requestID, cmp.Or(req.SessionID, requestID)}))
		}
	}
	switch h.Get(requestIDHeader) { // any other value is the user's, and may be a secret
	case "":
		h.Del(requestIDHeader)
	case requestID:
		sent.request = requestID
	}
	return h, sent
}

// fill puts a request's ids in the place of their marks, and notes those that it used.
func (sent *ids) fill(value string, own ids) string {
	if strings.Contains(value, sessionMark) {
		sent.session = own.session
	}
	if strings.Contains(value, requestMark) {
		sent.request = own.request
	}
	return strings.ReplaceAll(strings.ReplaceAll(value, requestMark, own.request), sessionMark, own.session)
}

// requestIDHeader lets a request be found in the logs of a server or a gateway.
const requestIDHeader = "X-Request-Id"

var (
	requestIDPrefix = fmt.Sprintf("tare-%08x-", rand.Uint32())
	requestIDs      atomic.Int64
)

// newRequestID never repeats one, since some servers refuse an id that is already under way.
func newRequestID() string { return requestIDPrefix + strconv.FormatInt(requestIDs.Add(1), 10) }

func basicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// readGroup keeps the value of Config.GroupHeader.
func (c *Builtin) readGroup(rec *Record, resp *http.Response) {
	const maxBytes = 200
	if c.cfg.GroupHeader != "" {
		value := strings.Join(resp.Header.Values(c.cfg.GroupHeader), ",")
		rec.Group = escape.Cut(c.hider.HideTruncated(value[:min(len(value), maxErrorText)]), maxBytes)
	}
}
