package prom

import (
	"strings"

	"github.com/tarebench/tare/internal/metrics"
)

// pageNames holds the names of each figure on the pages of vLLM, SGLang and llama.cpp, as plainName
// spells them, and without _total. The first that a page has counts.
var pageNames = [...][]string{
	metrics.PageWaiting:       {"vllm_num_requests_waiting", "sglang_num_queue_reqs", "llamacpp_requests_deferred"},
	metrics.PageRunning:       {"vllm_num_requests_running", "sglang_num_running_reqs", "llamacpp_requests_processing"},
	metrics.PageKVCacheUsed:   {"vllm_kv_cache_usage_perc", "vllm_gpu_cache_usage_perc", "sglang_token_usage", "llamacpp_kv_cache_usage_ratio"},
	metrics.PageAcceptRate:    {"sglang_spec_accept_rate"},
	metrics.PagePreemptions:   {"vllm_num_preemptions", "sglang_num_retracted_requests"},
	metrics.PageCacheHits:     {"vllm_prefix_cache_hits", "vllm_gpu_prefix_cache_hits", "sglang_cached_tokens"},
	metrics.PageCacheAsked:    {"vllm_prefix_cache_queries", "vllm_gpu_prefix_cache_queries", "sglang_prompt_tokens"},
	metrics.PageExternalHits:  {"vllm_external_prefix_cache_hits"},
	metrics.PageExternalAsked: {"vllm_external_prefix_cache_queries"},
	metrics.PageAccepted:      {"vllm_spec_decode_num_accepted_tokens", "llamacpp_spec_decode_num_accepted_tokens"},
	metrics.PageDrafted:       {"vllm_spec_decode_num_draft_tokens", "llamacpp_spec_decode_num_draft_tokens"},
	metrics.PageGenerated:     {"vllm_generation_tokens", "sglang_generation_tokens", "llamacpp_tokens_predicted"},
}

// byRequest holds the counters whose labels SGLang takes from each request. There a series with
// an empty label is of the requests that gave none, and is no total.
var byRequest = map[string]bool{"sglang_cached_tokens": true, "sglang_prompt_tokens": true, "sglang_generation_tokens": true}

// rankLabels tell apart the ranks of one engine, which repeat a figure.
var rankLabels = map[string]bool{"tp_rank": true, "pp_rank": true, "moe_ep_rank": true}

var figureOf = func() map[string]metrics.PageFigure {
	figures := map[string]metrics.PageFigure{}
	for figure, names := range pageNames {
		for _, name := range names {
			figures[name] = metrics.PageFigure(figure)
		}
	}
	return figures
}()

// plainName returns a name in lower case, with _ for all but letters and digits.
func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
}

// knownName returns which of pageNames a gateway or collector may have spelt so, or nothing.
func knownName(spelling string) string {
	const maxBytes = 256
	if len(spelling) > maxBytes {
		return ""
	}
	name, counts := strings.CutSuffix(plainName(spelling), "_total")
	for name != "" {
		if figure, known := figureOf[name]; known && (figure.IsCounter() || !counts) {
			return name
		}
		_, name, _ = strings.Cut(name, "_")
	}
	return ""
}
