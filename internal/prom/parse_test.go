package prom

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/metrics"
)

func TestPagesOfEachServer(t *testing.T) {
	type figures = map[metrics.PageFigure]float64
	for page, want := range map[string]figures{
		`# TYPE vllm:num_requests_waiting gauge
vllm:num_requests_waiting{engine="0",model_name="m"} 2.0
vllm:num_requests_waiting{engine="1",model_name="m"} 3.0
vllm:num_requests_waiting{engine="0",model_name="other"} 50
vllm:num_requests_waiting_by_reason{reason="capacity"} 70
vllm:kv_cache_usage_perc{engine="0",model_name="m"} 0.25
vllm:kv_cache_usage_perc{engine="1",model_name="m"} 0.5
vllm:gpu_cache_usage_perc{model_name="m"} 0.9
vllm:prefix_cache_hits_total{model_name="m"} 8.1e+06 1700000000000
vllm:num_preemptions_total{model_name="m"} NaN
some other line that is not wanted {`: {metrics.PageWaiting: 5, metrics.PageKVCacheUsed: 0.5, metrics.PageCacheHits: 8.1e6},
		`sglang:num_queue_reqs{model_name="/models/m",tp_rank="0"} 4
sglang:num_queue_reqs{model_name="/models/m",tp_rank="1"} 4
sglang:cached_tokens_total{cache_source="device"} 10
sglang:cached_tokens_total{cache_source="host"} 5`: {metrics.PageWaiting: 4, metrics.PageCacheHits: 15},
		"llamacpp:requests_deferred 7\r\nllamacpp:requests_processing 2\r\n": {metrics.PageWaiting: 7, metrics.PageRunning: 2},
	} {
		got, err := parsePage([]byte(page), "m")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for page, want := range map[string]string{"<html>": "none of the figures", "vllm:num_requests_waiting{ 1": "not in Prometheus's text format"} {
		_, err := parsePage([]byte(page), "m")
		assert.ErrorContains(t, err, want)
	}
}
