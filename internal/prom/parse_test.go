package prom

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/metrics"
)

type figures = map[metrics.PageFigure]float64

func figuresOf(page string) (figures, error) {
	r, err := parsePage([]byte(page), "m")
	for id, v := range r.counters {
		r.gauges[id.figure] += v
	}
	return r.gauges, err
}

var pages = map[string]figures{
	`# TYPE vllm:num_requests_waiting gauge
vllm:num_requests_waiting{engine="0",model_name="m"} 2.0
vllm:num_requests_waiting{engine="1",model_name="m"} 3.0
vllm:num_requests_waiting{engine="0",model_name="other"} 50
vllm:num_requests_waiting_by_reason{reason="capacity"} 70
vllm:kv_cache_usage_perc{engine="0",model_name="m"} 0.25
vllm:kv_cache_usage_perc{engine="1",model_name="m"} 0.5
vllm:gpu_cache_usage_perc{model_name="m"} 0.9
vllm:prefix_cache_hits_total{model_name="m"} 8.1e+06 1700000000000
vllm:prefix_cache_hits_created{model_name="m"} 1.7e+09
vllm:external_prefix_cache_hits_total{model_name="m"} 9
vllm:mm_cache_hits_total{model_name="m"} 11
vllm:spec_decode_num_draft_tokens_total{model_name="other"} 12
vllm:num_preemptions_total{model_name="m"} NaN
#vllm:num_requests_running 1
some other line that is not wanted {`: {metrics.PageWaiting: 5, metrics.PageKVCacheUsed: 0.5, metrics.PageCacheHits: 8.1e6, metrics.PageExternalHits: 9},
	`sglang:num_queue_reqs{model_name="/models/m",tp_rank="0"} 4
sglang:num_queue_reqs{model_name="/models/m",tp_rank="1"} 4
sglang:cached_tokens_total{cache_source="device"} 10
sglang:cached_tokens_total{cache_source="host"} 5
sglang:prompt_tokens_total{priority=""} 30
sglang:prompt_tokens_total{priority="1"} 70`: {metrics.PageWaiting: 4, metrics.PageCacheHits: 15, metrics.PageCacheAsked: 100},
	"llamacpp:requests_deferred 7\r\nllamacpp:requests_processing 2\r\n": {metrics.PageWaiting: 7, metrics.PageRunning: 2},
}

func TestPagesOfEachServer(t *testing.T) {
	for page, want := range pages {
		got, err := figuresOf(page)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestATotalBesideItsPartsCountsOnce(t *testing.T) {
	for _, lines := range [][]string{
		{`{priority=""} 4`, `{priority="0"} 1`, `{priority="1"} 3`},
		{`{tenant="a"} 4`, `{tenant=""} 4`},
		{`{priority=""} 4`},
		{` 4`, `{priority="0"} 4`}, // a collector drops empty labels
		{`{a="",b=""} 4`, `{a="1",b="1"} 1`, `{b="2",a="1"} 3`},
		{`{a="",b=""} 4`, `{a="1",b=""} 4`, `{a="",b="1"} 4`},
		{`{dp_rank="0",priority=""} 1`, `{dp_rank="0",priority="0"} 1`, `{dp_rank="1",priority=""} 2`, `{dp_rank="2",priority="0"} 1`},
		{`{engine="0",lora=""} 1`, `{engine="1",lora=""} 3`},
		{`{model_name=""} 9`, `{model_name="m"} 4`, `{model_name="other"} 5`},
	} {
		for name, figure := range map[string]metrics.PageFigure{"sglang:num_running_reqs": metrics.PageRunning, "vllm:num_preemptions_total": metrics.PagePreemptions} {
			got, err := figuresOf(name + strings.Join(lines, "\n"+name))
			require.NoError(t, err)
			assert.Equal(t, figures{figure: 4}, got, lines)
		}
	}
}

var spellings = []string{
	`vllm_num_preemptions_total 7`, `vllm:num_preemptions 7`, `VLLM:Num_Preemptions_Total 7`, `ray_vllm_num_preemptions_total{a="b"} 7`,
	`otel.vllm.num_preemptions 7`, `{"vllm.num_preemptions.total"} 7`, `{ "é/vllm:num_preemptions" , "model.name"="m"} 7`, `"vllm.num_preemptions"{a="b"} 7`,
	"ray_vllm_num_preemptions 7\nray_vllm_num_preemptions_total 7", "novllm_num_preemptions 1\nsglang_num_retracted_requests_total 7",
}

func TestOtherSpellingsAreRead(t *testing.T) {
	for _, page := range spellings {
		got, err := figuresOf(page)
		require.NoError(t, err, page)
		assert.Equal(t, figures{metrics.PagePreemptions: 7}, got, page)
	}
}

func repeated(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestPagesThatAreRefused(t *testing.T) {
	const name = "vllm:num_requests_waiting"
	for _, c := range [][2]string{
		{"none of the figures", "<html>"},
		{"not in Prometheus's text format", name + "{ 1"},
		{"too many labels", name + "{" + repeated(400_000, `l%d="",`) + "} 1"},
		{"too many labels", strings.Repeat(name+"{"+repeated(500, `l%d="",`)+"} 1\n", 100)},
		{"too many labels", repeated(100, name+"{l%d=\"v\"} 1\n")},
		{"over the limit of 64 KiB", name + `{l="` + strings.Repeat("v", 1<<20) + `"} 1`},
		{"over the limit of 50000 series", strings.Repeat(name+" 1\n", maxSeries+1)},
	} {
		_, err := figuresOf(c[1])
		assert.ErrorContains(t, err, c[0])
	}
}

func TestALargeRealPageIsRead(t *testing.T) {
	const labels = `{engine="%d",model_name="m",namespace="n",pod="p",node="n",job="j",zone="z",version="v"`
	page := repeated(5000, "vllm:num_requests_running"+labels+"} 1\n") +
		repeated(80_000, "vllm:e2e_request_latency_seconds_bucket"+labels+",le=\"1\"} 1\n") +
		`vllm:lora_requests_info{running_lora_adapters="` + repeated(20_000, "adapter-%d,") + `"} 1`
	require.Less(t, len(page), maxPageBytes)
	got, err := figuresOf(page)
	require.NoError(t, err)
	assert.Equal(t, figures{metrics.PageRunning: 5000}, got)
}

func FuzzPage(f *testing.F) {
	for page := range pages {
		f.Add(page)
	}
	for _, page := range spellings {
		f.Add(page)
	}
	f.Fuzz(func(t *testing.T, page string) {
		got, _ := figuresOf(page)
		for _, v := range got {
			require.True(t, v >= 0 && !math.IsInf(v, 0), v)
		}
	})
}
