// Package gates_test runs the gates whole, against servers with planted faults.
//
// No verdict here depends on a quiet machine: baselines are written out, and
// slowdowns and limits are far larger than a stall.
package gates_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// A fake is a chat server. The zero fake answers at once, counts a token for each
// word, and has a cache of whole prompts.
type fake struct {
	delay     func(tokens int) time.Duration // before the first token of any prompt
	prefill   time.Duration                  // more, if the prompt is not cached
	perLetter bool                           // count a token for each character
	context   int                            // refuse a longer prompt
	cutAt     int                            // silently cut a longer prompt

	noCache, cachesAll, noCacheCount, noUsage bool

	mute   func(n int) bool // give completion n, from 0, no output
	refuse func(n int) int  // the status to refuse completion n with, or 0

	mu   sync.Mutex
	seen []completion
}

// A completion is the body of a request.
type completion struct {
	Messages    []struct{ Content string }
	MaxTokens   int `json:"max_tokens"`
	Temperature *float64
	TopK        int             `json:"top_k"`
	IgnoreEOS   bool            `json:"ignore_eos"`
	Template    json.RawMessage `json:"chat_template_kwargs"`
}

func (c completion) prompt() string { return c.Messages[0].Content }

func after(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }

func (f *fake) completions() []completion {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seen
}

func (f *fake) record(c completion) (n int, repeated bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, old := range f.seen {
		repeated = repeated || old.prompt() == c.prompt()
	}
	f.seen = append(f.seen, c)
	return len(f.seen) - 1, repeated
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	listing(f.complete).ServeHTTP(w, r)
}

func (f *fake) complete(w http.ResponseWriter, r *http.Request) {
	var c completion
	if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	n, repeated := f.record(c)
	tokens, cached := len(strings.Fields(c.prompt())), 0
	if f.perLetter {
		tokens = len(c.prompt())
	}
	switch {
	case f.refuse != nil && f.refuse(n) != 0:
		http.Error(w, `{"error":{"message":"not now"}}`, f.refuse(n))
		return
	case f.context > 0 && tokens > f.context:
		http.Error(w, `{"error":{"message":"the request exceeds the available context size"}}`, http.StatusBadRequest)
		return
	case f.cutAt > 0:
		tokens = min(tokens, f.cutAt)
	}
	if f.cachesAll || repeated && !f.noCache {
		cached = tokens - 1
	} else {
		time.Sleep(f.prefill)
	}
	if f.delay != nil {
		time.Sleep(f.delay(tokens))
	}

	w.Header().Set("Content-Type", "text/event-stream")
	if f.mute == nil || !f.mute(n) {
		fmt.Fprint(w, strings.Repeat(`data: {"choices":[{"delta":{"content":"a"}}]}`+"\n\n", c.MaxTokens))
	}
	details := fmt.Sprintf(`,"prompt_tokens_details":{"cached_tokens":%d}`, cached)
	if f.noCacheCount {
		details = ""
	}
	if !f.noUsage {
		fmt.Fprintf(w, `data: {"usage":{"prompt_tokens":%d,"completion_tokens":%d%s}}`+"\n\n", tokens, c.MaxTokens, details)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// listing returns a server that lists one model, and hands completions to complete.
func listing(complete http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":[{"id":"fake"}]}`) })
	mux.Handle("POST /v1/chat/completions", complete)
	mux.Handle("POST /v1/completions", complete)
	return mux
}

// hang returns when the client has left.
func hang(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // the server watches the connection only after the body
	<-r.Context().Done()
}

func serve(t *testing.T, h http.Handler) (url string) {
	srv := httptest.NewServer(h)
	t.Cleanup(srv.Close)
	return srv.URL
}
