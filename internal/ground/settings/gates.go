package settings

import (
	"encoding/json"
	"net/http"
	"time"
)

// Gates holds the settings of the checks that judge a server.
type Gates struct {
	Common

	URL            string                     `tare:"url" secret:"url" help:"Base URL of an OpenAI-compatible server, with or without /v1. Unset, the gates use the embedded mock engine."`
	RequireURL     bool                       `tare:"require_url" help:"Fail rather than fall back on the embedded mock engine."`
	Target         string                     `tare:"target" help:"Name of a remote server in baselines. It stands for both the machine and the host, so runners and addresses may change."`
	WaitReady      time.Duration              `tare:"wait_ready_s" min:"0" help:"How long to wait through refused connections and 503s."`
	Model          string                     `tare:"model" help:"Model to ask for. Unset, it is the first that the server lists."`
	APIKey         string                     `tare:"api_key" secret:"true" help:"Sent as a bearer token. It reaches no report, baseline, log or error."`
	Headers        http.Header                `tare:"headers" secret:"true" help:"More request headers: a YAML or JSON map, or Name: value pairs with commas between. Their values are kept as secret as the key."`
	ExtraBody      map[string]json.RawMessage `tare:"extra_body" help:"Members to add to each request body, as a YAML or JSON map. A null removes a member."`
	MaxTokensField string                     `tare:"max_tokens_field" default:"max_tokens" oneof:"max_tokens,max_completion_tokens" help:"Name of the length limit in chat requests."`
	CAFile         string                     `tare:"ca_file" path:"true" help:"PEM certificates to trust beside the system's."`
	Against        string                     `tare:"against" secret:"url" help:"Base URL of the reference server. Setting it turns TestPaired on."`

	LifecycleWarn time.Duration `tare:"lifecycle_drift_warn_threshold_ms" default:"50" help:"Warn when p99 of a stage of the harness is above this. 0 or less turns the warning off."`

	TTFT    TTFT     `tare:"ttft"`
	Long    Long     `tare:"long"`
	Serving Serving  `tare:"serving"`
	Shard   Shard    `tare:"shard"`
	Engine  Engine   `tare:"engine"`
	TTS     TTSInput `tare:"tts"`
	STT     STTInput `tare:"stt"`
}

// TTFT holds the settings of the cold, warm and paired TTFT gates.
type TTFT struct {
	PromptLengths  []int         `tare:"prompt_lengths" default:"256,1024,4096" min:"16" max:"131072" help:"Prompt lengths, in tokens as the server counts them."`
	Repeats        int           `tare:"repeats" default:"12" min:"1" max:"200" help:"Samples of each length in a round."`
	MedianLimitPct float64       `tare:"median_limit_pct" default:"3" min:"0" max:"100" help:"Largest rise of the median, in percent."`
	P90LimitPct    float64       `tare:"p90_limit_pct" default:"5" min:"0" max:"100" help:"Largest rise of p90, in percent."`
	NoiseFloor     time.Duration `tare:"noise_floor_ms" default:"2" min:"0" help:"A rise no larger than this never fails. It holds for every latency gate; inter-token latency gets a quarter of it."`
	MaxRounds      int           `tare:"max_rounds" default:"10" min:"1" max:"100" help:"Most rounds spent on a suspicion."`
}

// Long holds the settings of the long-prompt gates.
type Long struct {
	Profile         string   `tare:"profile" oneof:",dense,moe" help:"Kind of model. Setting it turns TestLongPrompt on; each profile has its own baseline."`
	MinPromptTokens int      `tare:"min_prompt_tokens" default:"32768" min:"1" max:"1048576" help:"Fewest prompt tokens that the server must count."`
	PromptFile      string   `tare:"prompt_file" path:"true" help:"Text to send in place of the built-in one."`
	Repeats         int      `tare:"repeats" default:"1" min:"1" max:"200" help:"Samples in a round."`
	MedianLimitPct  *float64 `tare:"median_limit_pct" min:"0" max:"100" help:"Largest rise of the median, in percent. Unset, it is 5 cold and 25 warm."`
	P90LimitPct     *float64 `tare:"p90_limit_pct" min:"0" max:"100" help:"Largest rise of p90, in percent. Unset, it is 5 cold and 25 warm."`
}

// Serving holds the settings of the gate under load.
type Serving struct {
	Pathway            string  `tare:"pathway" default:"chat" oneof:"chat,completions,tts,realtime_tts,vajra_tts_stream,stt" help:"Protocol to load."`
	NumRequests        int     `tare:"num_requests" default:"32" min:"1" max:"100000000" help:"Requests in a round, over all shards."`
	Concurrency        *int    `tare:"concurrency" min:"1" max:"10000000" help:"Requests in flight, over all shards. Unset, it is 8 in a closed loop and unbounded under a rate."`
	Rate               float64 `tare:"rate" min:"0" help:"Requests per second, over all shards. Unset or 0 is a closed loop."`
	Arrival            string  `tare:"arrival" default:"poisson" oneof:"poisson,constant" help:"Spacing of requests under a rate."`
	InputTokens        int     `tare:"input_tokens" default:"128" min:"1" max:"1048576" help:"Length of each built-in prompt."`
	OutputTokens       int     `tare:"output_tokens" default:"128" min:"1" max:"1048576" help:"Tokens to ask for."`
	PromptsFile        string  `tare:"prompts_file" path:"true" help:"Your own prompts: plain lines, JSONL or ShareGPT JSON."`
	AudioFile          string  `tare:"audio_file" path:"true" help:"Speech for the stt pathway, as a mono 16-bit WAV file. Unset, a tone is sent."`
	SLO                SLO     `tare:"slo"`
	MaxFailedFraction  float64 `tare:"max_failed_fraction" min:"0" max:"1" help:"Largest share of requests that may fail."`
	LatencyLimitPct    float64 `tare:"latency_limit_pct" default:"10" min:"0" max:"1000" help:"Largest rise of a latency over the baseline's rounds, in percent."`
	ThroughputLimitPct float64 `tare:"throughput_limit_pct" default:"5" min:"0" max:"100" help:"Largest fall of throughput under the baseline's rounds, in percent."`
	MaxRounds          int     `tare:"max_rounds" default:"6" min:"1" max:"100" help:"Most rounds spent on a suspicion."`
}

// SLO holds the objectives of a serving run. One that is zero is not applied.
type SLO struct {
	TTFT time.Duration `tare:"ttft_ms" min:"0" help:"Objective for time to first token, held against its p99."`
	ITL  time.Duration `tare:"itl_ms" min:"0" help:"Objective for inter-token latency, held against its p99."`
	E2E  time.Duration `tare:"e2e_ms" min:"0" help:"Objective for end-to-end time, held against its p99."`
}

// Shard places this process in a serving run that spans machines.
type Shard struct {
	Index   *int      `tare:"index" min:"0" max:"99999" help:"Place of this shard, from 0. Unset, it is SLURM_PROCID or JOB_COMPLETION_INDEX."`
	Count   *int      `tare:"count" min:"1" max:"100000" help:"Number of shards. Unset, it is SLURM_NTASKS, or else 1."`
	StartAt time.Time `tare:"start_at" help:"The common start, in RFC 3339. It also tells one run's shards from another's."`
}

// Engine shapes the embedded mock engine, which the gates use when URL is unset.
type Engine struct {
	Prefill       time.Duration `tare:"prefill_ms" default:"20" min:"0" help:"Time to read 1,000 uncached prompt tokens."`
	Decode        time.Duration `tare:"decode_ms" default:"1" min:"0" help:"Time to make one token."`
	Slots         int           `tare:"slots" default:"8" min:"1" max:"1000000" help:"Requests served at once. The rest queue."`
	ContextTokens int           `tare:"context_tokens" default:"131200" min:"1" help:"Longest prompt that it accepts."`
}
