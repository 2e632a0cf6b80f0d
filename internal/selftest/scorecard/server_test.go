package scorecard_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A build says exactly how a simulated server behaves. Requests wait in one queue for a slot, and hold
// it until their last token. A word is a token. It shares no code with the mock engine.
type build struct {
	slots          int
	first, prefill time.Duration // to the first token, and more for each word of the prompt
	token          time.Duration // to each later one

	stallEvery int // one request in this many is late with its first token
	stall      time.Duration

	freezeEvery, freeze time.Duration // all streams stop

	spread  float64 // of the pace between launches, unless that is launchSpread
	slowsBy float64 // the share of its time that each request adds to the next one's

	mostTokens int // after which an answer ends by itself; 0 is no bound

	allowed, burst float64 // requests a second that a gateway lets through, and at once; 0 is no gateway

	// exact makes every launch and request alike, as a known capacity needs. The tokens after the first
	// then come in one chunk, at the time of the last, which saves simulating each.
	exact bool
}

var steady = build{slots: 8, first: 10 * time.Millisecond, prefill: 20 * time.Microsecond, token: 10 * time.Millisecond}

const (
	launchSpread  = 0.01 // of the pace
	requestSpread = 0.005
)

func scaled(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

// slower returns b with all its work taking factor times as long.
func (b build) slower(factor float64) build {
	b.first = scaled(b.first, factor)
	b.prefill = scaled(b.prefill, factor)
	return b.decoding(factor)
}

func (b build) decoding(factor float64) build {
	b.token = scaled(b.token, factor)
	return b
}

func (b build) stalling(every int, stall time.Duration) build {
	b.stallEvery = every
	b.stall = stall
	return b
}

func (b build) freezing(every, freeze time.Duration) build {
	b.freezeEvery = every
	b.freeze = freeze
	return b
}

func (b build) slowing(by float64) build {
	b.slowsBy = by
	return b
}

// A server is one launch of a build.
type server struct {
	build
	busy chan struct{} // a slot is taken by a send

	mu       sync.Mutex
	random   *rand.Rand
	pace     float64
	arrivals int
	epoch    time.Time // of the freezes
	limiter  *rate.Limiter
}

// launch draws the pace, and how soon the first stall and the first freeze come.
func (b build) launch(random *rand.Rand) *server {
	s := &server{
		build: b, busy: make(chan struct{}, b.slots), random: rand.New(rand.NewPCG(random.Uint64(), 0)),
		pace: math.Exp(cmp.Or(b.spread, launchSpread) * random.NormFloat64()), arrivals: random.IntN(1 << 20), epoch: time.Now().Add(-scaled(time.Hour, random.Float64())),
	}
	if b.allowed > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(b.allowed), int(b.burst))
	}
	return s
}

// arrive returns the pace of a new request, and how long it stalls.
func (s *server) arrive() (pace float64, stall time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.exact {
		return 1, 0
	}
	s.arrivals++
	s.pace *= 1 + s.slowsBy
	if s.stallEvery > 0 && s.arrivals%s.stallEvery == 0 {
		stall = s.stall
	}
	return s.pace * math.Exp(requestSpread*s.random.NormFloat64()), stall
}

// after returns when work that begins at start is done.
func (s *server) after(start time.Time, work time.Duration) time.Time {
	end := start.Add(work)
	if s.freezeEvery > 0 && end.Sub(s.epoch)/s.freezeEvery > start.Sub(s.epoch)/s.freezeEvery {
		return end.Add(s.freeze)
	}
	return end
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		fmt.Fprint(w, `{"object":"list","data":[{"id":"sim"}]}`)
		return
	}
	var req struct {
		Messages  []struct{ Content string }
		MaxTokens int `json:"max_tokens"`
	}
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if s.limiter != nil && !s.limiter.Allow() {
		http.Error(w, "slow down", http.StatusTooManyRequests)
		return
	}
	words := 0
	for _, m := range req.Messages {
		words += len(strings.Fields(m.Content))
	}
	pace, stall := s.arrive()
	s.busy <- struct{}{}
	defer func() { <-s.busy }()

	w.Header().Set("Content-Type", "text/event-stream")
	tokens, due := min(cmp.Or(req.MaxTokens, 16), cmp.Or(s.mostTokens, math.MaxInt)), time.Now()
	work := scaled(s.first+time.Duration(words)*s.prefill, pace) + stall
	for left, inChunk := tokens, 1; left > 0; left -= inChunk {
		if s.exact && left < tokens {
			inChunk = left
		}
		due = s.after(due, work*time.Duration(inChunk))
		work = scaled(s.token, pace)
		time.Sleep(time.Until(due))
		if _, err := io.WriteString(w, `data: {"choices":[{"index":0,"delta":{"content":"`+strings.Repeat("word ", inChunk)+`"}}]}`+"\n\n"); err != nil {
			return
		}
		w.(http.Flusher).Flush()
	}
	fmt.Fprint(w, `data: {"choices":[{"index":0,"delta":{},"finish_reason":"length"}]}`+"\n\n")
	fmt.Fprintf(w, `data: {"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n", words, tokens)
}
