// Package paired_test runs the gates on scripted servers, some of which tare starts.
package paired_test

import (
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/pprof"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// A script is a server whose stages take set times.
type script struct {
	overhead   time.Duration // of each request
	prefill    time.Duration // of each word that is not cached
	cached     time.Duration // of each word that is
	decode     time.Duration // of each token after the first
	oneSlot    bool
	slowAfter  int64 // requests, from which on each takes a second more; 0 is never
	exitsAfter int64 // requests; 0 is never
}

func (s script) handler() http.Handler {
	var slot sync.Mutex
	var seen sync.Map
	var served atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":[{"id":"m"}]}`) })
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		if served.Add(1) == s.exitsAfter {
			log.Fatal("CUDA out of memory")
		}
		if s.slowAfter > 0 && served.Load() > s.slowAfter {
			time.Sleep(time.Second)
		}
		data, _ := io.ReadAll(r.Body) // a part of it has no prompt
		text, tokens := gjson.GetBytes(data, "messages.0.content").Str, gjson.GetBytes(data, "max_tokens").Int()
		if s.oneSlot {
			slot.Lock()
			defer slot.Unlock()
		}
		words, cached, perWord := len(strings.Fields(text)), 0, s.prefill
		if _, repeated := seen.LoadOrStore(text, true); repeated {
			cached, perWord = words, s.cached
		}
		due := time.Now().Add(s.overhead + time.Duration(words)*perWord)
		for range tokens {
			time.Sleep(time.Until(due))
			due = due.Add(s.decode)
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"a"}}]}`+"\n\n")
			w.(http.Flusher).Flush()
		}
		fmt.Fprintf(w, `data: {"choices":[{"delta":{},"finish_reason":"length"}],"usage":{"prompt_tokens":%d,"completion_tokens":%d,`+
			`"prompt_tokens_details":{"cached_tokens":%d}}}`+"\n\ndata: [DONE]\n\n", words, tokens, cached)
	})
	return mux
}

// command returns the shell command that starts this program as a server.
func command(flags string) string { return fmt.Sprintf("%q serve -port {port} %s", os.Args[0], flags) }

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "serve" {
		testsupport.Main(m)
		return
	}
	var s script
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	port := flags.String("port", "", "to listen on")
	gpu := flags.String("gpu", "", "an address that only one server can hold")
	spread := flags.Float64("spread", 0, "of the pace from launch to launch, as a fraction")
	flags.DurationVar(&s.overhead, "overhead", 0, "of each request")
	flags.DurationVar(&s.decode, "decode", 0, "of each token")
	flags.Int64Var(&s.exitsAfter, "exits-after", 0, "requests")
	flags.Int64Var(&s.slowAfter, "slow-after", 0, "requests")
	slowToStop := flags.Bool("slow-to-stop", false, "say so at SIGTERM, and go on")
	leaks := flags.String("leaks", "", "a variable, which is in the error that every request gets")
	loading := flags.Duration("loading", 0, "before it listens")
	_ = flags.Parse(os.Args[2:]) // it exits on an error
	if *slowToStop {
		terms := make(chan os.Signal, 1)
		signal.Notify(terms, syscall.SIGTERM)
		go func() {
			<-terms
			log.Print("stopping")
		}()
		log.Printf("loading as process %d", os.Getpid())
	}
	time.Sleep(*loading)
	pace := math.Exp(*spread * rand.NormFloat64())
	s.overhead = time.Duration(float64(s.overhead) * pace)
	s.decode = time.Duration(float64(s.decode) * pace)
	if *leaks != "" {
		log.Fatal(http.ListenAndServe("127.0.0.1:"+*port, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "no luck with "+os.Getenv(*leaks), http.StatusInternalServerError)
		})))
	}
	if *gpu != "" {
		go func() { log.Fatal(http.ListenAndServe(*gpu, nil)) }()
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+*port, s.handler()))
}
