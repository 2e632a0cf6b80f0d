package dataset

import (
	"regexp"
	"slices"
	"strings"
)

// apiMembers are those that a request may have on OpenAI's and Anthropic's APIs, vLLM, SGLang or llama.cpp.
var apiMembers = strings.Fields(`messages prompt input system instructions suffix documents tools tool_choice parallel_tool_calls functions function_call
	max_tokens max_completion_tokens max_output_tokens max_new_tokens max_tool_calls min_tokens n best_of stop stop_sequences stop_token_ids stop_regex
	temperature top_p top_k top_a min_p typical_p top_n_sigma min_keep seed samplers presence_penalty frequency_penalty repetition_penalty length_penalty
	repeat_penalty repeat_last_n logit_bias logprobs top_logprobs prompt_logprobs logprob_token_ids allowed_token_ids bad_words use_beam_search echo
	response_format response_fields json_schema regex ebnf structured_outputs text verbosity modalities audio prediction web_search_options output_config
	include include_reasoning include_stop_str_in_output separate_reasoning stream_reasoning enable_thinking ignore_eos no_stop_trim truncation truncation_side
	truncate_prompt_tokens skip_special_tokens spaces_between_special_tokens add_special_tokens add_generation_prompt continue_final_message generation_prompt
	chat_template chat_template_kwargs mm_processor_kwargs media_io_kwargs vllm_xargs kv_transfer_params custom_params custom_logit_processor session_params
	cache_control cache_salt cache_prompt extra_key id_slot n_predict n_keep n_probs n_cmpl n_cache_reuse t_max_predict_ms timings_per_token lora lora_path
	previous_response_id conversation context_management background store priority service_tier safety_identifier user dimensions encoding_format input_type`)

var apiPrefix = regexp.MustCompile(`^(guided_|reasoning$|reasoning_(effort|format|budget|control)|thinking|prompt_cache_|return_|dry_|xtc_|mirostat|dynatemp_|grammar|speculative)`)

func isAPIMember(name string) bool {
	return slices.Contains(apiMembers, name) || apiPrefix.MatchString(name)
}

// replacedMembers are set by tare in every request.
var replacedMembers = []string{"model", "stream", "stream_options"}

// logMembers are those that only a log has. Some are secrets, and the others would be refused or ignored.
var logMembers = regexp.MustCompile(`^(response|completion|answer|output|choices|result|error|status|usage|headers|cookies?|authorization|latency|duration|delay|cost|spend|` +
	`ip|host|path|endpoint|level|tenant|user_agent|finish_reason|cache_hit|(response|error|status|latency|duration|ttft|client|remote|upstream|http)_.*|` +
	`(prompt|input|output|completion|total|cached)_tokens|(request|trace|span)_id|.*(api_?key|secret|password)|(.*_)?(access|auth)_token|token)$`)

func isLogMember(name string) bool { return !isAPIMember(name) && logMembers.MatchString(name) }

// descriptions change nothing of the work, on any server.
var descriptions = []string{"metadata", "id", "custom_id", "idx", "index", "uuid", "category", "dataset", "split", "tags", "method", "url"}

// UnsentText names members that hold a part of the prompt on some API or in some data set. A pathway that
// does not know one would send it, and the server ignore it.
var UnsentText = []string{"system", "instructions", "system_prompt", "context", "history", "input", "image", "images"}

// limitMembers are a request's own limit on its answer.
var limitMembers = []string{"max_tokens", "max_completion_tokens", "max_output_tokens"}

// samplingMembers are not sent in a conversation, whose answers are pinned.
var samplingMembers = []string{"temperature", "top_p", "top_k", "min_p", "seed", "presence_penalty", "frequency_penalty"}
