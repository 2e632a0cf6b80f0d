package gates_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/mockserver"
)

// engineAfter returns a quick engine, which gets each request of work after a look at it. A status other than 0 refuses it.
func engineAfter(look func(h http.Header, r *http.Request, body gjson.Result) (status int)) http.Handler {
	engine := mockserver.New(mockserver.Config{Engine: &mockserver.Engine{Decode: time.Millisecond, Slots: 64}})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if len(body) > 0 {
			if status := look(w.Header(), r, gjson.ParseBytes(body)); status != 0 {
				http.Error(w, "planted", status)
				return
			}
		}
		engine.ServeHTTP(w, r)
	})
}

func failedGates(o outcome) (names []string) {
	for _, g := range o.Gates {
		if g.Result == report.Fail {
			names = append(names, strings.TrimSpace(g.Metric+" "+g.Stat))
		}
	}
	return names
}

// generous gives a baseline that only a planted delay can fail.
func generous(series string, _ int) float64 {
	if strings.Contains(series, "_per_s") {
		return 1e-3
	}
	return 1
}

func TestASlowModelDoesNotHideBehindTheRest(t *testing.T) {
	t.Parallel()
	slowed := func(delay time.Duration) string {
		return serve(t, engineAfter(func(_ http.Header, _ *http.Request, body gjson.Result) int {
			if body.Get("model").Str == "org/rare:v1.5" {
				time.Sleep(delay)
			}
			return 0
		}))
	}
	cfg := config(t, nil)
	cfg.URL, cfg.Serving.Models, cfg.Serving.NumRequests, cfg.Serving.Turns = slowed(0), "usual:95, org/rare:v1.5:5", 200, 2
	record(t, serving, cfg, generous)

	cfg.URL = slowed(slow)
	o := run(t, serving, cfg, report.Fail)
	assert.Subset(t, failedGates(o), []string{"ttft_ms/model=org/rare:v1.5 p50", "e2e_ms/model=org/rare:v1.5 p50"})
	assert.NotRegexp(t, "usual|_ms p50", failedGates(o))
	assert.InDelta(t, 10, o.Groups[0].Requests.OK, 2)
	models := map[int]string{}
	for _, l := range o.lines {
		assert.Contains(t, []string{"", l.Model}, models[l.Session], "a session keeps its model")
		models[l.Session] = l.Model
	}

	cfg.BaselineDir, cfg.Serving.SLO.TTFT, cfg.Serving.SLO.Percentile = t.TempDir(), floor, 50
	assert.Equal(t, []string{"ttft_ms/model=org/rare:v1.5 p50"}, failedGates(run(t, serving, cfg, report.Fail)))
}

func TestAModelThatTheServerLacksIsNamedBeforeAnyLoad(t *testing.T) {
	cfg := config(t, engineAfter(func(_ http.Header, _ *http.Request, body gjson.Result) int {
		return map[string]int{"typo": http.StatusNotFound}[body.Get("model").Str]
	}))
	cfg.Serving.Models = "tare-mock,typo"
	o := run(t, serving, cfg, report.Fail)
	assert.Contains(t, o.Reasons[0], "does not list typo")
	assert.Empty(t, o.lines)
}

func TestEveryImageHasItsSizeAndPixelsOfItsOwn(t *testing.T) {
	base64JPEG := regexp.MustCompile(`/9j/[\w+/]+=*`)
	for pathway, shape := range map[string]string{
		"chat": `{"type":"image_url","image_url":{"url":"data:image/jpeg;base64,/9j/`, "responses": `{"type":"input_image","image_url":"data:image/jpeg;base64,/9j/`,
		"messages": `{"type":"image","source":{"type":"base64","media_type":"image/jpeg","data":"/9j/`,
	} {
		var mu sync.Mutex
		var bodies []string
		cfg := config(t, engineAfter(func(_ http.Header, _ *http.Request, body gjson.Result) int {
			mu.Lock()
			defer mu.Unlock()
			bodies = append(bodies, body.Raw)
			return 0
		}))
		cfg.Serving.Pathway, cfg.Serving.Images, cfg.Serving.ImageSize, cfg.Serving.Turns = pathway, 2, "200 X 100", 2
		run(t, serving, cfg, report.Info)
		pixels := map[string]bool{}
		for _, body := range bodies[len(bodies)-8:] {
			require.Equal(t, 2, strings.Count(body, shape), pathway)
			for _, text := range base64JPEG.FindAllString(body, -1) {
				img, err := jpeg.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
				require.NoError(t, err)
				assert.Equal(t, image.Pt(200, 100), img.Bounds().Size())
				pixels[string(img.(*image.YCbCr).Y)] = true
			}
		}
		assert.Len(t, pixels, 16, pathway)
	}
}

func TestImagesThatAreDroppedOrRefused(t *testing.T) {
	cfg := config(t, listing(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"a"},"finish_reason":"length"}],"usage":{"prompt_tokens":128,"completion_tokens":1}}`+"\n\n")
	}))
	cfg.Serving.Images, cfg.Warmup = 1, true
	assert.Contains(t, run(t, serving, cfg, report.Info, report.Fail).text, "these figures are of text alone")

	cfg.URL = serve(t, engineAfter(func(_ http.Header, r *http.Request, _ gjson.Result) int {
		if r.ContentLength > 10_000 {
			return http.StatusRequestEntityTooLarge
		}
		return 0
	}))
	o := run(t, serving, cfg, report.Fail)
	assert.Regexp(t, "with serving.images.*client_max_body_size", o.Reasons[0])
	assert.Empty(t, o.lines)
}

func TestWholeAnswersAndRerankAreGatedEndToEnd(t *testing.T) {
	atOnce(t, map[string]string{"chat": "chat", "completions": "completions", "responses": "responses", "messages": "messages", "rerank": "rerank"}, func(t *testing.T, pathway string) {
		delayed := func(delay time.Duration) string {
			return serve(t, engineAfter(func(_ http.Header, _ *http.Request, body gjson.Result) int {
				assert.False(t, body.Get("stream").Bool() || body.Get("stream_options").Exists())
				time.Sleep(delay)
				return 0
			}))
		}
		cfg := config(t, nil)
		cfg.URL, cfg.Warmup, cfg.Serving.Pathway, cfg.Serving.OutputTokens = delayed(0), false, pathway, 16
		if pathway != "rerank" {
			cfg.Serving.Stream = new(false)
		}
		record(t, serving, cfg, generous)
		cfg.URL = delayed(slow)
		o := run(t, serving, cfg, report.Fail)
		assert.Contains(t, failedGates(o), "e2e_ms p50")
		assert.NotRegexp(t, " (ttft_ms|tpot_ms|itl_ms|TTFT)", o.text)
		assert.Equal(t, pathway == "rerank", o.lines[0].TTFT != nil, "as for embeddings, it is the time to the one output")
		assert.Equal(t, map[bool]int{true: 8 * 16}[pathway != "rerank"], o.Totals.OutputTokens)

		cfg.Serving.SLO.TTFT = time.Second
		assert.Contains(t, run(t, serving, cfg, report.Fail).Reasons[0], "set only serving.slo.e2e_ms")
	})
}

func TestRerankAnswers(t *testing.T) {
	for answer, failure := range map[string]string{
		`[{"index":1,"score":-2.5},{"index":0,"score":7}]`:                              "",
		`{"results":[{"index":0,"relevance_score":1},{"index":1,"relevance_score":0}]}`: "",
		`{"results":[{"index":0,"relevance_score":1}]}`:                                 "1 scores for 2 documents",
		`[{"index":0,"score":1},{"index":0,"score":1}]`:                                 `the index "0" twice`,
		`[{"index":0,"score":1},{"index":1,"score":null}]`:                              "no score for document 1",
	} {
		tei := http.NewServeMux()
		tei.HandleFunc("POST /rerank", func(w http.ResponseWriter, r *http.Request) {
			switch body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "texts.#").Int() {
			case 0:
				http.Error(w, "missing field `texts`", http.StatusUnprocessableEntity)
			case 1:
				fmt.Fprint(w, `[{"index":0,"score":1}]`)
			default:
				fmt.Fprint(w, answer)
			}
		})
		cfg := config(t, tei)
		cfg.Warmup, cfg.Serving.Pathway, cfg.Serving.BatchSize = false, "rerank", 2
		o := run(t, serving, cfg, report.Info, report.Fail)
		assert.Equal(t, failure == "", o.Requests.OK == 8, o.text)
		assert.Contains(t, o.text, failure)
	}
}

func TestHowSoonASlotIsFreed(t *testing.T) {
	t.Parallel()
	leaving := func(t *testing.T, linger time.Duration, slots int) gates.Config {
		cfg := config(t, nil)
		cfg.Engine.Slots, cfg.Engine.Decode, cfg.Engine.Linger, cfg.Warmup = slots, 10*time.Millisecond, linger, false
		s := &cfg.Serving
		s.NumRequests, s.Concurrency, s.OutputTokens, s.CancelFraction, s.CancelAfter = 2, new(1), 200, 0.5, 50*time.Millisecond
		return cfg
	}
	type expected struct {
		linger      time.Duration
		slots       int
		least, most float64
		words       string
	}
	atOnce(t, map[string]expected{
		"at once":       {0, 1, 0, 400, "a slot is free"},
		"after a while": {800 * time.Millisecond, 1, 700, 1200, "a slot is free"},
		"never":         {time.Hour, 1, 1300, 2500, "seems to go on with a request whose client has left"},
		"never full":    {0, 8, 0, 0, "had a slot to spare"},
	}, func(t *testing.T, want expected) {
		o := run(t, serving, leaving(t, want.linger, want.slots), report.Info)
		assert.Equal(t, report.Requests{Scheduled: 2, OK: 1, Cancelled: 1}, o.Requests)
		assert.Equal(t, 200, o.Totals.OutputTokens)
		if strings.Contains(o.text, "failed, or ended too soon") {
			t.Skip("a stall spoilt the trial")
		}
		assert.Contains(t, o.text, want.words)
		if want.most > 0 {
			assert.InDelta(t, (want.least+want.most)/2, *o.Metrics["slot_release_ms"].P50, (want.most-want.least)/2)
		}
	})
}

func TestClientsThatLeaveDoNotHideTheSlowRequests(t *testing.T) {
	t.Parallel()
	cfg := config(t, nil)
	cfg.Engine.Slots, cfg.Engine.Decode, cfg.Warmup = 256, 10*time.Millisecond, false
	s := &cfg.Serving
	s.NumRequests, s.Concurrency, s.OutputTokens, s.OutputLengths = 200, new(200), gates.Defaults().Serving.OutputTokens, "1:30,80:70"
	s.CancelFraction, s.CancelAfter, s.SLO.E2E, s.SLO.Percentile = 0.8, 400*time.Millisecond, 600*time.Millisecond, 50
	o := run(t, serving, cfg, report.Fail)
	assert.Equal(t, []string{"e2e_ms p50"}, failedGates(o))
	assert.InDelta(t, 0.2*200, o.Metrics["e2e_ms"].N, 2)

	s.CancelAfter, s.SLO.E2E, s.OutputLengths = 30*time.Second, 0, "1:30,5:70"
	assert.Equal(t, 200, run(t, serving, cfg, report.Info).Metrics["e2e_ms"].N, "no client left")
}

func TestAModelThatGotNoRequestIsNamed(t *testing.T) {
	cfg := config(t, nil)
	cfg.Serving.Models, cfg.Serving.Duration = "usual:99999,rare:1", 100*time.Millisecond
	assert.Contains(t, run(t, serving, cfg, report.Info, report.Fail).text, "rare")
}
