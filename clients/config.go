package clients

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// Config says which server a client talks to, and how. Only URL is required.
type Config struct {
	URL       string // http or https, a host, a base path or a whole endpoint; a user and password become basic authentication
	Model     string
	APIKey    string                     // sent as a bearer token, and on messages as x-api-key too
	Headers   http.Header                // added to every request; an empty X-Request-Id turns off the one that tare makes
	ExtraBody map[string]json.RawMessage // added to every HTTP body; a null removes the member
	TLS       *tls.Config
	Secrets   []string // to hide in errors, beside those that the fields above hold

	PortableClock bool // stamp after the read and use plain timers, even on Linux
	SendID        bool // send IDHeader, which only a mock reads
	CallOnce      bool // each Call is made only once, so a large body is freed soon after it is sent

	// Text pathways.
	Pinned         bool   // also ask for top_k 1 and, where the API has it, ignore_eos, so that every answer has the same length
	MaxTokensField string // name of the length limit on chat; default max_tokens
	Unstreamed     bool   // completions only: take the answer as one JSON body

	// Speech pathways.
	Voice        string
	SegmentWords int           // words in each WebSocket input message; default 4
	SegmentGap   time.Duration // time between those messages; default 80 ms

	// The stt pathway.
	Audio        []byte // mono PCM16 to transcribe; see Tone
	SampleRate   int    // of Audio; default 16000
	SegmentBytes int    // audio in each input message; default 4096
}

// header returns the headers of a request, and the X-Request-Id that tare gave it. The user's own come last, and win.
func (c *Builtin) header(id int, own http.Header) (h http.Header, requestID string) {
	h = http.Header{"User-Agent": {"tare"}}
	maps.Copy(h, own)
	if auth := c.authorization(); auth != "" {
		h.Set("Authorization", auth)
	}
	if c.pathway.sign != nil {
		c.pathway.sign(h, c.cfg.APIKey)
	}
	if c.cfg.SendID {
		h.Set(IDHeader, fmt.Sprint(id))
	}
	requestID = newRequestID()
	h.Set(requestIDHeader, requestID)
	for name, values := range c.cfg.Headers {
		name = http.CanonicalHeaderKey(name)
		h[name] = values
		if name == requestIDHeader {
			requestID = "" // the user's value may be a secret
		}
	}
	if h.Get(requestIDHeader) == "" {
		h.Del(requestIDHeader)
	}
	return h, requestID
}

// requestIDHeader lets a request be found in the logs of a server or a gateway.
const requestIDHeader = "X-Request-Id"

var (
	requestIDPrefix = fmt.Sprintf("tare-%08x-", rand.Uint32())
	requestIDs      atomic.Int64
)

// newRequestID never repeats one, since some servers refuse an id that is already under way.
func newRequestID() string { return requestIDPrefix + strconv.FormatInt(requestIDs.Add(1), 10) }

func (c *Builtin) authorization() string {
	if c.cfg.APIKey != "" {
		return "Bearer " + c.cfg.APIKey
	}
	if user := c.base.User; user != nil {
		password, _ := user.Password()
		r := http.Request{Header: http.Header{}}
		r.SetBasicAuth(user.Username(), password)
		return r.Header.Get("Authorization")
	}
	return ""
}

// encode returns v as JSON. v is one of this package's message structs, all of
// which can be encoded.
func encode[T any](v T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// withExtras lays Config.ExtraBody over the JSON object body.
func (c *Builtin) withExtras(body []byte) []byte {
	var members map[string]json.RawMessage
	if len(c.cfg.ExtraBody) == 0 || json.Unmarshal(body, &members) != nil {
		return body
	}
	for name, value := range c.cfg.ExtraBody {
		if text := strings.TrimSpace(string(value)); text == "" || text == "null" {
			delete(members, name)
		} else {
			members[name] = value
		}
	}
	return encode(members)
}
