package clients

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"time"
)

// Config says which server a client talks to, and how. Only URL is required.
type Config struct {
	URL       string // http or https, a host, a base path or a whole endpoint; a user and password become basic authentication
	Model     string
	APIKey    string                     // sent as a bearer token, and on messages as x-api-key too
	Headers   http.Header                // added to every request, with its ids for {session} and {request}; an empty X-Request-Id turns off the one that tare makes
	ExtraBody map[string]json.RawMessage // added to every HTTP body; a null removes the member
	TLS       *tls.Config
	Proxy     string   // URL of an HTTP proxy; a user and password become basic authentication
	Secrets   []string // to hide in errors, beside those that the fields above hold

	GroupHeader string // the header of an answer to keep in Record.Group

	PortableClock bool // stamp after the read and use plain timers, even on Linux
	SendID        bool // send IDHeader, which only a mock reads
	CallOnce      bool // each Call is made only once, so a large body is freed soon after it is sent

	// Text pathways.
	Pinned         bool   // also ask for top_k 1 and, where the API has it, ignore_eos, so that every answer has the same length
	MaxTokensField string // name of the length limit on chat; default max_tokens
	Unstreamed     bool   // completions only: take the answer as one JSON body
	WholeAnswers   bool   // the same on every text pathway

	// The rerank pathway.
	RerankTexts bool // send the documents as texts, as TEI wants them

	// Speech pathways.
	Voice        string
	SegmentWords int           // words in each WebSocket input message; default 4
	SegmentGap   time.Duration // time between those messages; default 80 ms

	// The stt pathway.
	Audio        []byte // mono PCM16 to transcribe; see Tone
	SampleRate   int    // of Audio; default 16000
	SegmentBytes int    // audio in each input message; default 4096
}
