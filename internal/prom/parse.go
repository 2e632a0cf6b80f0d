package prom

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tarebench/tare/internal/metrics"
)

// pageNames holds the names of each figure on the pages of vLLM, SGLang and llama.cpp. The first that a page has counts.
var pageNames = [...][]string{
	metrics.PageWaiting:     {"vllm:num_requests_waiting", "sglang:num_queue_reqs", "llamacpp:requests_deferred"},
	metrics.PageRunning:     {"vllm:num_requests_running", "sglang:num_running_reqs", "llamacpp:requests_processing"},
	metrics.PageKVCacheUsed: {"vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc", "sglang:token_usage", "llamacpp:kv_cache_usage_ratio"},
	metrics.PageAcceptRate:  {"sglang:spec_accept_rate"},
	metrics.PagePreemptions: {"vllm:num_preemptions_total", "sglang:num_retracted_requests_total"},
	metrics.PageCacheHits:   {"vllm:prefix_cache_hits_total", "vllm:gpu_prefix_cache_hits_total", "sglang:cached_tokens_total"},
	metrics.PageCacheAsked:  {"vllm:prefix_cache_queries_total", "vllm:gpu_prefix_cache_queries_total", "sglang:prompt_tokens_total"},
	metrics.PageAccepted:    {"vllm:spec_decode_num_accepted_tokens_total", "llamacpp:spec_decode_num_accepted_tokens_total"},
	metrics.PageDrafted:     {"vllm:spec_decode_num_draft_tokens_total", "llamacpp:spec_decode_num_draft_tokens_total"},
}

// parsePage gives Prometheus's parser only the lines that are wanted, since a page has thousands.
func parsePage(page []byte, modelName string) (map[metrics.PageFigure]float64, error) {
	const maxLines = 4096
	wanted, lines := slices.Concat(pageNames[:]...), 0
	var kept bytes.Buffer
	for line := range bytes.Lines(page) {
		line = bytes.TrimSpace(line)
		if end := bytes.IndexAny(line, "{ \t"); end > 0 && slices.Contains(wanted, string(line[:end])) {
			kept.Write(line)
			kept.WriteByte('\n')
			lines++
		}
	}
	switch {
	case lines == 0:
		return nil, errors.New("it has none of the figures of vLLM, SGLang or llama.cpp")
	case lines > maxLines:
		return nil, lastingError{fmt.Errorf("it is over the limit of %d series", maxLines)}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&kept)
	if err != nil {
		return nil, errors.New("it is not in Prometheus's text format")
	}
	figures := map[metrics.PageFigure]float64{}
	for figure, names := range pageNames {
		for _, name := range slices.Backward(names) {
			if v, ok := combine(families[name].GetMetric(), modelName, metrics.PageFigure(figure).IsShare()); ok {
				figures[metrics.PageFigure(figure)] = v
			}
		}
	}
	return figures, nil
}

// combine adds up the series of a model over engines and cache sources, or takes the largest of a
// share. Ranks of one engine repeat a figure, and count once. If no series names the model, all count.
func combine(series []*dto.Metric, modelName string, isShare bool) (total float64, ok bool) {
	namesModel := func(m *dto.Metric) bool {
		return slices.ContainsFunc(m.GetLabel(), func(l *dto.LabelPair) bool { return l.GetName() == "model_name" && l.GetValue() == modelName })
	}
	byEngine, anyNamesModel := map[string]float64{}, slices.ContainsFunc(series, namesModel)
	for _, m := range series {
		v := m.GetUntyped().GetValue()
		if anyNamesModel && !namesModel(m) || !(v >= 0 && v < 1e18) {
			continue
		}
		var labels []string
		for _, l := range m.GetLabel() {
			if !isShare && !slices.Contains([]string{"tp_rank", "pp_rank", "moe_ep_rank"}, l.GetName()) {
				labels = append(labels, l.GetName()+"="+l.GetValue())
			}
		}
		engine := strings.Join(labels, ",")
		byEngine[engine] = max(byEngine[engine], v)
	}
	for _, v := range byEngine {
		total += v
	}
	return total, len(byEngine) > 0
}
