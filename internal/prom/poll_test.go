package prom

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/secret"
)

// A script answers reading n, from 0.
type script func(n int, w http.ResponseWriter, r *http.Request)

type scripted struct {
	script
	readings int
}

func (s *scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.script(s.readings, w, r)
	s.readings++
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	resp := w.Result()
	resp.Request = r
	return resp, nil
}

func sourceOf(s script) Source {
	page := &url.URL{Scheme: "http", Host: "127.0.0.1", Path: "/metrics"}
	reader := Reader{Root: page, Header: http.Header{}, transport: &scripted{script: s}}
	return Source{Reader: reader, URL: page, Model: "org/m", Hider: secret.NewExactHider([]string{"sk-planted-secret"})}
}

type outcome struct {
	metrics.Summary
	notes string
	took  time.Duration
}

// polled polls rounds of some lengths, on a clock of its own.
func polled(t *testing.T, s script, rounds ...time.Duration) (got outcome) {
	synctest.Test(t, func(t *testing.T) {
		var p Poller
		source, began := sourceOf(s), time.Now()
		for _, length := range rounds {
			stop := p.Poll(t.Context(), source)
			time.Sleep(length)
			stop()
		}
		got.Metrics = map[string]report.Metric{}
		got.AddPages(p.Rounds)
		got.notes, got.took = fmt.Sprint(p.Remarks("the page of server.metrics")), time.Since(began)
	})
	return got
}

// inOrder gives each page once, and then the last for ever.
func inOrder(pages ...string) script {
	return func(n int, w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "vllm:num_requests_running 4\n"+pages[min(n, len(pages)-1)])
	}
}

func pause(r *http.Request, d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.Context().Done():
	}
}

func TestReplicasBehindABalancerGiveNoFigure(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, page := range map[string]func(replica, n int) string{
		"still":    func(replica, _ int) string { return fmt.Sprint("vllm:num_preemptions_total ", 3+37*replica) },
		"rising":   func(replica, n int) string { return fmt.Sprint("vllm:num_preemptions_total ", n+37*replica) },
		"labelled": func(replica, _ int) string { return fmt.Sprintf(`vllm:num_preemptions_total{pod="%d"} 40`, replica) },
		"llama":    func(replica, _ int) string { return fmt.Sprint("llamacpp:tokens_predicted_total ", 900*replica) },
	} {
		for _, replicas := range []int{2, 3, 5} {
			for _, pick := range []func(int) int{func(n int) int { return n % replicas }, func(int) int { return random.IntN(replicas) }} {
				for _, rounds := range [][]time.Duration{{5 * time.Second}, {0, 0, 0}} {
					got := polled(t, func(n int, w http.ResponseWriter, r *http.Request) { inOrder(page(pick(n), n))(n, w, r) }, rounds...)
					assert.Contains(t, got.notes, "keep falling", name, replicas, rounds)
					assert.Nil(t, got.Totals.ServerPreemptions)
					assert.Empty(t, got.Metrics)
				}
			}
		}
	}
}

func TestACounterThatComesStraightBackWasOfAnotherReplica(t *testing.T) {
	const c = "vllm:num_preemptions_total "
	got := polled(t, inOrder(c+"40", c+"3", c+"40"), 2*time.Second)
	assert.Contains(t, got.notes, "keep falling")
	assert.Nil(t, got.Totals.ServerPreemptions)
}

func TestCountersOfOneServer(t *testing.T) {
	const c = "\nvllm:num_preemptions_total"
	const tokens = "\nvllm:generation_tokens_total"
	const start = "\nprocess_start_time_seconds "
	for name, test := range map[string]struct {
		pages []string
		want  float64
		fell  bool
	}{
		"appears":                       {[]string{"", "", c + `{a="1"} 7`}, 7, false},
		"a series appears":              {[]string{c + `{a="1"} 90`, c + `{a="1"} 91` + c + `{a="2"} 6`}, 7, false},
		"restart":                       {[]string{c + " 100", c + " 103", c + " 2", c + " 6"}, 7, true},
		"restart that hides":            {[]string{c + " 3" + tokens + " 900", "", tokens + " 5", c + " 7" + tokens + " 9"}, 7, true},
		"one engine restarts":           {[]string{c + `{a="1"} 90` + c + `{a="2"} 50`, c + `{a="1"} 91` + c + `{a="2"} 2`, c + `{a="1"} 95` + c + `{a="2"} 5`}, 7, true},
		"a replica with less":           {[]string{c + " 5000", c + " 5003", c + " 3000", c + " 3004"}, 7, true},
		"one with less of another":      {[]string{c + " 3" + tokens + " 900", c + " 4000" + tokens + " 800", c + " 4007" + tokens + " 850"}, 7, true},
		"one with other labels":         {[]string{c + `{pod="a"} 10`, c + `{pod="a"} 13`, c + `{pod="b"} 3000`, c + `{pod="b"} 3004`}, 7, true},
		"one with more":                 {[]string{c + " 10" + start + "1.7e9", c + " 3000" + start + "1.6e9", c + " 3007" + start + "1.6e9"}, 7, true},
		"a restart with no counter yet": {[]string{c + " 300" + start + "1.6e9", start + "1.7e9", c + " 7" + start + "1.7e9"}, 7, true},
		"a start that jitters":          {[]string{c + " 10" + start + "1700000000.5", c + " 17" + start + "1700000001.5"}, 7, false},
		"one engine is missed":          {[]string{c + `{a="1"} 90` + c + `{a="2"} 50`, c + `{a="1"} 95`, c + `{a="1"} 95` + c + `{a="2"} 52`}, 7, true},
	} {
		got := polled(t, inOrder(test.pages...), 2*time.Second)
		assert.Equal(t, &test.want, got.Totals.ServerPreemptions, name)
		assert.Equal(t, new(4.0), got.Metrics[report.MetricServerRunning].Max, name)
		assert.Equal(t, test.fell, strings.Contains(got.notes, "taken for a restart"), name)
	}
}

func TestALaunchIsNoFall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Poller
		for launch := range 4 {
			source := sourceOf(inOrder("vllm:num_preemptions_total 0", "vllm:num_preemptions_total 5"))
			source.Launch = launch
			p.Poll(t.Context(), source)()
		}
		var s metrics.Summary
		s.AddPages(p.Rounds)
		assert.Equal(t, new(20.0), s.Totals.ServerPreemptions)
		assert.Zero(t, p.Remarks("the page of server.metrics"))
	})
}

func TestASlowReadingIsOnlyLate(t *testing.T) {
	for _, c := range []struct {
		delay    time.Duration
		at       []int // none is always
		readings int
		note     string
	}{
		{time.Second, []int{0}, 49, "late in 1 of"}, {time.Second, []int{2}, 44, "late in 1 of"}, {3 * time.Second, []int{2}, 34, "late in 1 of"},
		{time.Second, nil, 5, "late in"}, {3 * time.Second, nil, 3, "late in"}, {time.Hour, []int{2}, 23, "in 1 of"},
	} {
		got := polled(t, func(n int, w http.ResponseWriter, r *http.Request) {
			if c.at == nil || slices.Contains(c.at, n) {
				pause(r, c.delay)
			}
			inOrder("", "vllm:num_preemptions_total 7")(n, w, r)
		}, 10*time.Second)
		assert.GreaterOrEqual(t, got.Metrics[report.MetricServerRunning].N, c.readings, c)
		assert.Equal(t, new(7.0), got.Totals.ServerPreemptions, c)
		assert.Contains(t, got.notes, c.note)
	}
}

func hang(_ int, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestAPageThatHangsIsWaitedForOnce(t *testing.T) {
	got := polled(t, hang, time.Second, time.Second, time.Second)
	assert.Equal(t, pageTimeout+3*time.Second, got.took)
	assert.Contains(t, got.notes, "could not be read: it was too slow")
}

func TestPollingEndsWithItsContext(t *testing.T) {
	for hangsFrom := range 4 {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			var p Poller
			began := time.Now()
			stop := p.Poll(ctx, sourceOf(func(n int, w http.ResponseWriter, r *http.Request) {
				if n >= hangsFrom {
					hang(n, w, r)
				}
				inOrder("vllm:num_preemptions_total 7")(n, w, r)
			}))
			<-ctx.Done()
			stop()
			assert.Equal(t, time.Second, time.Since(began))
			assert.Zero(t, p.Remarks("the page of server.metrics"))
		})
	}
}

func TestARefusalIsInTheServersWords(t *testing.T) {
	const advice = "; llama-server needs --metrics, and SGLang --enable-metrics"
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{404, `{"detail":"Not Found"}`, "http 404: Not Found" + advice},
		{501, "", "http 501" + advice},
		{501, "Start it with --metrics", "http 501: Start it with --metrics"},
		{307, "", "http 307: a redirect to http://127.0.0.1/metrics/, which is not followed"},
		{400, `{"error":{"message":"no such\nmodel"}}`, "http 400: no such model"},
		{401, `{"error":"wrong key sk-planted-secret"}`, "http 401: wrong key"},
		{403, "<html>\n<h1>Forbidden</h1>\n</html>", "http 403: Forbidden"},
		{503, "loading\n", "http 503: loading"},
	} {
		got := polled(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/metrics/?token=t0p")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}, time.Second)
		assert.Contains(t, got.notes, "could not be read: "+c.want)
		assert.Equal(t, strings.Contains(c.want, advice), strings.Contains(got.notes, advice), c.status)
		assert.NotRegexp(t, "sk-planted|t0p", got.notes)
	}
}

func TestARouterIsAskedForTheModel(t *testing.T) {
	got := polled(t, func(n int, w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("model") != "org/m" {
			assert.Zero(t, n)
			http.Error(w, `{"error":{"code":400,"message":"model name is missing from the request"}}`, http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "llamacpp:requests_processing 4")
	}, time.Second)
	assert.Equal(t, new(4.0), got.Metrics[report.MetricServerRunning].Max)
	assert.NotContains(t, got.notes, "server.metrics")
}

func TestOneRefusalAmongReadingsIsAGap(t *testing.T) {
	got := polled(t, func(n int, w http.ResponseWriter, r *http.Request) {
		if n == 1 {
			http.NotFound(w, r)
			return
		}
		inOrder("a_sglang_token_usage 0.5\nb_sglang_token_usage 0.9")(n, w, r)
	}, 1100*time.Millisecond)
	assert.Equal(t, 4, got.Metrics[report.MetricServerRunning].N)
	assert.Contains(t, got.notes, "in 1 of 7 tries")
	assert.Contains(t, got.notes, `"a_sglang_token_usage" was read, and not "b_sglang_token_usage"`)
}
