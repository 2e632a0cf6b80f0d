package config

import "time"

// Server holds the commands with which tare starts and stops the servers itself, and where it reads their state.
type Server struct {
	// Shell command that starts the server, in place of url. {port} stands for a free loopback port; a
	// command without it must listen at url. It is never shown, since it may hold a secret.
	Command string `tare:"command" secret:"true" shell:"true"`

	// The same for the reference server, in place of against. Setting it turns the paired checks on.
	AgainstCommand string `tare:"against_command" secret:"true" shell:"true"`

	// Shell command that builds the server. It and the server's command then run in a tree of the revision that tare
	// keeps, and {revision} in either is its full hash. A baseline that cannot decide is then settled by its own revision.
	Build string `tare:"build" secret:"true" shell:"true"`

	// Never run the two servers together, as when they need the same GPU.
	OneAtATime bool `tare:"one_at_a_time" default:"true"`

	// Most launches of each server in one paired check, which needs 3 or more. Unset, quick launches that are inconclusive may go on for five minutes more, up to 30.
	MaxLaunches int `tare:"max_launches" default:"10" min:"1" max:"100" marks:"MaxLaunchesSet"`

	// Read the server's Prometheus page during a run: true for /metrics at its root, the URL of the page, or a list of those
	// of several replicas. A paired run reads it on both servers, or on neither if a URL is not under the candidate's.
	Metrics string `tare:"metrics" secret:"url" switch:"true" list:"true"`

	// After a FAIL, profile one more round, which is not judged: true for the profiler of vLLM, SGLang or Go at the
	// server's root, or the URL of a Go profile, which may have {port}.
	Profile string `tare:"profile" secret:"url" switch:"true"`

	// This says that MaxLaunches counts as set although it has its default value.
	MaxLaunchesSet bool `tare:"-"`
}

// Search holds the settings of the search for the highest load. The workload and the objectives are those of Serving.
type Search struct {
	// What to raise. Setting it turns TestSearch on. For a trace or a requests file with times, rate finds the speed.
	By string `tare:"by" oneof:",rate,concurrency"`

	// Lowest load to try, and the first. 0 leaves it to the search.
	Min float64 `tare:"min" min:"0" max:"10000000"`

	// Highest load to try. 0 is no bound.
	Max float64 `tare:"max" min:"0" max:"10000000"`

	// The window of a step, which slow or few requests lengthen. The result is confirmed over five times as long.
	Step time.Duration `tare:"step_s" default:"20" min:"0.1" max:"86400"`

	// The load to plan for, in the unit of the search. The report says how many replicas it takes.
	Demand float64 `tare:"demand" min:"0" max:"1000000000"`
}

// TTFT holds the settings of the cold, warm and paired TTFT gates.
type TTFT struct {
	// Protocol of every gate that sends one request at a time.
	Pathway string `tare:"pathway" default:"chat" oneof:"@text pathways"`

	// Prompt lengths, in tokens as the server counts them.
	PromptLengths []int `tare:"prompt_lengths" default:"256,1024,4096" min:"16" max:"131072"`

	// Samples of each length in a round.
	Repeats int `tare:"repeats" default:"12" min:"1" max:"200"`

	// Tokens to ask for, in every gate that sends one request at a time. A model that reasons
	// unseen needs enough to reach its answer.
	MaxTokens int `tare:"max_tokens" default:"8" min:"1" max:"1048576"`

	// Largest rise of the median, in percent.
	MedianLimitPct float64 `tare:"median_limit_pct" default:"3" min:"0" max:"100"`

	// Largest rise of p90, in percent.
	P90LimitPct float64 `tare:"p90_limit_pct" default:"5" min:"0" max:"100"`

	// A rise no larger than this never fails. It holds for every latency gate; time per token
	// and gaps get a quarter of it.
	NoiseFloor time.Duration `tare:"noise_floor_ms" default:"2" min:"0"`

	// Most rounds of a run. At the default, quick rounds may go on for a minute more.
	MaxRounds int `tare:"max_rounds" default:"10" min:"1" max:"100"`
}

// Long holds the settings of the long-prompt gates.
type Long struct {
	// Kind of model. Setting it turns TestLongPrompt on; each profile has its own baseline.
	Profile string `tare:"profile" oneof:",dense,moe"`

	// Fewest prompt tokens that the server must count.
	MinPromptTokens int `tare:"min_prompt_tokens" default:"32768" min:"1" max:"1048576"`

	// Text to send in place of the built-in one.
	PromptFile string `tare:"prompt_file" path:"true"`

	// Samples in a round.
	Repeats int `tare:"repeats" default:"1" min:"1" max:"200"`

	// Largest rise of the median, in percent. Unset, it is 5 cold and 25 warm.
	MedianLimitPct *float64 `tare:"median_limit_pct" min:"0" max:"100"`

	// Largest rise of p90, in percent. Unset, it is 5 cold and 25 warm.
	P90LimitPct *float64 `tare:"p90_limit_pct" min:"0" max:"100"`
}

// Serving holds the settings of the gate under load.
type Serving struct {
	// Protocol to load.
	Pathway string `tare:"pathway" default:"chat" oneof:"@pathways"`

	// Inputs in an embeddings request, or documents in one to rerank.
	BatchSize int `tare:"batch_size" default:"1" min:"1" max:"2048"`

	// Requests in a round, over all shards; in conversations, turns. It bounds a timed run, a requests
	// file or a trace only if it is set.
	NumRequests int `tare:"num_requests" default:"32" min:"1" max:"100000000" marks:"NumRequestsSet"`

	// Measure for this long in each round, after any ramp and the fill. 0 is no bound.
	Duration time.Duration `tare:"duration_s" min:"0" max:"31536000"`

	// The load rises over this time first. Those requests are shown apart, and are in no gated figure.
	Rampup time.Duration `tare:"rampup_s" min:"0" max:"86400"`

	// Sessions under way, over all shards. Unset, it is 8 in a closed loop and unbounded under a rate.
	Concurrency *int `tare:"concurrency" min:"1" max:"10000000"`

	// Sessions per second, over all shards. Unset or 0 is a closed loop.
	Rate float64 `tare:"rate" min:"0"`

	// Spacing of requests under a rate.
	Arrival string `tare:"arrival" default:"poisson" oneof:"poisson,constant,gamma"`

	// Shape of gamma arrivals, which any value but 1 chooses. 1 is Poisson, and less is burstier.
	Burstiness float64 `tare:"burstiness" default:"1" min:"0.001" max:"1000"`

	// Seed of lengths and arrivals, which are the same in every round and run.
	Seed int `tare:"seed" default:"1" min:"0"`

	// Length of each built-in prompt.
	InputTokens int `tare:"input_tokens" default:"128" min:"1" max:"1048576"`

	// Tokens to ask for. A recorded request with no limit of its own gets it only if it is set.
	OutputTokens int `tare:"output_tokens" default:"128" min:"1" max:"1048576" marks:"OutputTokensSet"`

	// Lengths of the prompts, in place of input_tokens: uniform(100,900), normal(512,128) or
	// lognormal(512,300), the last two by mean and deviation; or a mix by weight, 128:70,2048:30.
	InputLengths string `tare:"input_lengths" lengths:"tokens"`

	// The same for the answers, in place of output_tokens.
	OutputLengths string `tare:"output_lengths" lengths:"tokens"`

	// Length of a system prompt before the input.
	PrefixTokens int `tare:"prefix_tokens" min:"0" max:"1048576"`

	// Different system prompts that the sessions share.
	Prefixes int `tare:"prefixes" default:"1" min:"1" max:"1000000"`

	// Turns of a session. Each carries the server's answers so far.
	Turns int `tare:"turns" default:"1" min:"1" max:"10000"`

	// Turns of the sessions, in place of turns, spelt as input_lengths is: lognormal(5,4).
	SessionTurns string `tare:"session_turns" lengths:"turns"`

	// Pause between an answer and the next turn. A user of a closed loop also pauses before the next session.
	Think time.Duration `tare:"think_s" min:"0" max:"86400"`

	// Pauses in seconds, in place of think_s, spelt as input_lengths is: lognormal(5,4).
	ThinkTimes string `tare:"think_times" lengths:"seconds"`

	// Whole requests or conversations to replay: JSONL, a JSON array or a table, gzipped or not.
	RequestsFile string `tare:"requests_file" path:"true"`

	// A trace to replay, in the format of Mooncake, Qwen-Bailian, Azure or BurstGPT, or any with serving.columns; or a
	// file or a folder of agents' sessions, in WEKA's.
	TraceFile string `tare:"trace_file" path:"true"`

	// Longer pauses of an agent trace are cut to this, and counted.
	MaxThink time.Duration `tare:"max_think_s" default:"60" min:"0" max:"86400"`

	// The file's own names for time, delay, session, input, output, blocks, prompt or body, as a map such as
	// {time: ts, input: usage.prompt_tokens}. The name none says that it has no such column.
	Columns Columns `tare:"columns"`

	// Unit of the times and delays of a trace or a requests file. Unset, it comes from the file or its format.
	TimeUnit string `tare:"time_unit" oneof:",s,ms,us,ns"`

	// Tokens that one hash id of a trace stands for. 0 leaves it to the file or its format.
	BlockTokens int `tare:"block_tokens" min:"0" max:"1048576"`

	// Several models or adapters, each with figures and gates of its own: a mix by weight, such as lora-a:70,lora-b:30,
	// or recorded for the one that each entry of a requests file or an agent trace names. A session keeps its model.
	Models string `tare:"models" list:"true"`

	// How many times as fast as recorded the times of a trace or a requests file pass.
	TraceSpeed float64 `tare:"trace_speed" default:"1" min:"0.001" max:"1000000000"`

	// Longer entries of a trace or a requests file are left out, and counted. Drawn lengths are capped to it. 0 is no bound.
	MaxInputTokens int `tare:"max_input_tokens" min:"0"`

	// Your own prompts: plain lines, JSON, JSONL or a table, gzipped or not. Each entry gives one user message.
	PromptsFile string `tare:"prompts_file" path:"true"`

	// Speech for the stt pathway, as a mono 16-bit WAV file at stt.sample_rate. Unset, a tone is sent.
	AudioFile string `tare:"audio_file" path:"true"`

	// Made-up images in each request, new in their pixels every time.
	Images int `tare:"images" min:"0" max:"64"`

	// Width and height of each, in pixels.
	ImageSize string `tare:"image_size" default:"1024x768"`

	// False asks for whole answers, which have no TTFT.
	Stream *bool `tare:"stream" default:"true"`

	// Share of the requests whose client leaves. They count as cancelled, and not as failed.
	CancelFraction float64 `tare:"cancel_fraction" min:"0" max:"1"`

	// How long after its request was sent such a client leaves.
	CancelAfter time.Duration `tare:"cancel_after_s" default:"1" min:"0" max:"86400"`

	// The objectives.
	SLO SLO `tare:"slo"`

	// Largest share of requests that may fail.
	MaxFailedFraction float64 `tare:"max_failed_fraction" min:"0" max:"1"`

	// Largest rise of a latency over the baseline's rounds, in percent. A p99 may rise five times
	// as much.
	LatencyLimitPct float64 `tare:"latency_limit_pct" default:"10" min:"0" max:"1000"`

	// Largest fall of throughput under the baseline's rounds, in percent.
	ThroughputLimitPct float64 `tare:"throughput_limit_pct" default:"5" min:"0" max:"100"`

	// Most rounds of a run. At the default, quick rounds may go on for a minute more.
	MaxRounds int `tare:"max_rounds" default:"6" min:"1" max:"100"`

	// Most turns of a paired run between two servers that tare did not start, which needs 6 or more. A turn is a round on each.
	MaxTurns int `tare:"max_turns" default:"60" min:"1" max:"1000"`

	// These say that NumRequests or OutputTokens counts as set although it has its default value.
	NumRequestsSet, OutputTokensSet bool `tare:"-"`
}

// Streams reports whether answers are asked for in parts, as they are unless Stream is false.
func (s Serving) Streams() bool { return s.Stream == nil || *s.Stream }

// SLO holds the objectives of a serving run. One that is zero is not applied.
type SLO struct {
	// Objective for time to first token, held at the percentile.
	TTFT time.Duration `tare:"ttft_ms" min:"0"`

	// Objective for time per output token, held at the percentile.
	TPOT time.Duration `tare:"tpot_ms" min:"0"`

	// Objective for the gaps between chunks, held at the percentile.
	ITL time.Duration `tare:"itl_ms" min:"0"`

	// Objective for end-to-end time, held at the percentile.
	E2E time.Duration `tare:"e2e_ms" min:"0"`

	// The percentile that every objective is held at. 0 stands for the default.
	Percentile float64 `tare:"percentile" default:"99" min:"0" max:"100"`
}

// Engine shapes the embedded mock engine, which the gates use when URL is unset.
type Engine struct {
	// Time to read 1,000 uncached prompt tokens.
	Prefill time.Duration `tare:"prefill_ms" default:"20" min:"0"`

	// Time to make one token.
	Decode time.Duration `tare:"decode_ms" default:"1" min:"0"`

	// What each other request under way adds to the time of a token. Unset, it is 0, and in a search a quarter of decode_ms.
	BatchDecode *time.Duration `tare:"batch_decode_ms" min:"0"`

	// Requests served at once. The rest queue.
	Slots int `tare:"slots" default:"8" min:"1" max:"1000000"`

	// Longest prompt that it accepts.
	ContextTokens int `tare:"context_tokens" default:"131200" min:"1"`

	// How long it goes on with a request whose client has left, at most to the end of the answer.
	Linger time.Duration `tare:"linger_ms" min:"0"`

	// Plant a stall: one request in this many gets its first token late. 0 is none.
	StallEvery int `tare:"stall_every" min:"0"`

	// How late.
	Stall time.Duration `tare:"stall_ms" default:"300" min:"0"`

	// Plant a freeze: this often, all streams stop. 0 is never.
	FreezeEvery time.Duration `tare:"freeze_every_s" min:"0"`

	// For how long.
	Freeze time.Duration `tare:"freeze_ms" default:"100" min:"0"`
}
