package gates_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// A turn is one request to a scripted server, and the answer that it is to get.
type turn struct {
	n        int // from 0
	body     gjson.Result
	repeated bool // its prompt came before

	prompt, cached *int // counts to state; prompt starts as the number of words
	tokens         int  // to stream; it starts as the limit
	usage          string
	finish         string

	status  int // to refuse it with
	message string
	header  http.Header
}

// scripted returns a chat server that answers as script leaves each turn. It lists one
// model, of that owner.
func scripted(owner string, script func(*turn)) http.Handler {
	var mu sync.Mutex
	seen := map[string]bool{}
	n := 0
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data":[{"id":"Llama-3.1-8B","owned_by":%q}]}`, owner)
	})
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body) // a part of it has no prompt
		body := gjson.ParseBytes(data)
		text := body.Get("messages.0.content").Str
		mu.Lock()
		t := turn{n: n, body: body, repeated: seen[text], prompt: new(len(strings.Fields(text))), finish: "length", header: w.Header()}
		n++
		seen[text] = true
		mu.Unlock()
		t.tokens = int(max(body.Get("max_tokens").Int(), body.Get("max_completion_tokens").Int()))
		script(&t)
		t.answer(w)
	})
	return mux
}

func (t *turn) answer(w http.ResponseWriter) {
	if t.status != 0 {
		message, _ := json.Marshal(t.message) // a string always encodes
		http.Error(w, fmt.Sprintf(`{"error":{"message":%s}}`, message), t.status)
		return
	}
	fmt.Fprint(w, strings.Repeat(`data: {"choices":[{"delta":{"content":"a"}}]}`+"\n\n", t.tokens))
	fmt.Fprintf(w, `data: {"choices":[{"delta":{},"finish_reason":%q}]}`+"\n\n", t.finish)
	if t.usage == "" {
		t.usage = fmt.Sprintf(`"completion_tokens":%d`, t.tokens)
	}
	if t.cached != nil {
		t.usage += fmt.Sprintf(`,"prompt_tokens_details":{"cached_tokens":%d}`, *t.cached)
	}
	fmt.Fprintf(w, `data: {"usage":{"prompt_tokens":%d,%s}}`+"\n\ndata: [DONE]\n\n", *t.prompt, t.usage)
}

func healthy(*turn) {}
