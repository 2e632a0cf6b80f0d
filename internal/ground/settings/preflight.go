package settings

import "time"

// Preflight holds the settings of the checks that judge the harness.
type Preflight struct {
	Common

	Concurrency int            `tare:"concurrency" default:"50" min:"1" max:"100000" help:"Streams in flight. A finished request frees its slot for the next."`
	NumSessions int            `tare:"num_sessions" default:"500" min:"1" max:"10000000" help:"Measured requests for each pathway."`
	Rampup      *time.Duration `tare:"rampup_seconds" min:"0" help:"Time over which the first streams start. Unset, it is one session's length; 0 starts all at once."`
	Workers     int            `tare:"workers" min:"0" max:"100000" help:"Client workers. 0 gives every stream its own."`
	MaxAttempts int            `tare:"max_attempts" default:"3" min:"1" max:"10" help:"Most runs of one pathway. A run is repeated only when stalls of the host are shown to have voided it."`

	DispatchDriftThreshold time.Duration `tare:"dispatch_drift_threshold_ms" default:"10" above:"0" help:"Limit on p99 from a request being due to its being sent, and on p99 read lag."`
	DeliveryLagThreshold   time.Duration `tare:"delivery_lag_threshold_ms" default:"5" above:"0" help:"Limit on p99 delivery of requests, chunks and input segments."`
	ServerPacingThreshold  time.Duration `tare:"server_pacing_threshold_ms" default:"5" above:"0" help:"Limit on p99 error of the mock's own schedule."`
	InputPacingThreshold   time.Duration `tare:"input_pacing_threshold_ms" default:"10" above:"0" help:"Limit on p99 error of paced input."`
	MaxUnpairedFraction    float64       `tare:"max_unpaired_fraction" default:"0.02" min:"0" max:"1" help:"Largest share of requests that the two record books may disagree on."`

	CheckText        bool `tare:"check_text" default:"true" help:"Certify the chat pathway."`
	CheckCompletions bool `tare:"check_completions" default:"true" help:"Certify the completions pathway."`
	CheckTTS         bool `tare:"check_tts" default:"true" help:"Certify the tts pathway."`
	CheckRealtimeTTS bool `tare:"check_realtime_tts" default:"true" help:"Certify the realtime_tts pathway."`
	CheckVajraTTS    bool `tare:"check_vajra_tts" default:"true" help:"Certify the vajra_tts_stream pathway."`
	CheckSTT         bool `tare:"check_stt" default:"true" help:"Certify the stt pathway."`

	MockAddr string `tare:"mock_addr" help:"Fixed host:port for the mock, so that a gateway can be pointed at it."`
	Via      string `tare:"via" secret:"url" help:"URL of a gateway that forwards to mock_addr. The clients go through it."`

	Capacity    bool `tare:"capacity" help:"Run TestCapacity: find the highest concurrency at which each chosen pathway passes."`
	CapacityMax int  `tare:"capacity_max" default:"3200" min:"1" max:"100000" help:"Highest concurrency that TestCapacity tries."`

	Text Text `tare:"text"`
	TTS  TTS  `tare:"tts"`
	STT  STT  `tare:"stt"`
}

// Text is the workload of the chat and completions pathways.
type Text struct {
	InputTokens       int           `tare:"input_tokens" default:"100" min:"1" max:"1000000" help:"Words in the prompt."`
	NumResponseChunks int           `tare:"num_response_chunks" default:"100" min:"1" max:"1000000" help:"Chunks in a streamed answer."`
	ServerTTFC        time.Duration `tare:"server_ttfc_ms" default:"200" min:"0" help:"Time from the request to the mock's first chunk."`
	ServerTPOC        time.Duration `tare:"server_tpoc_ms" default:"20" min:"0" help:"Time between the mock's chunks."`
	CompletionsStream bool          `tare:"completions_stream" help:"Certify the completions pathway in streaming mode."`
}

// TTS is the workload of the three text-to-speech pathways.
type TTS struct {
	InputTokens int `tare:"input_tokens" default:"100" min:"1" max:"1000000" help:"Words to speak."`
	TTSInput
	NumResponseChunks int           `tare:"num_response_chunks" default:"100" min:"1" max:"1000000" help:"Audio chunks in an answer."`
	ServerTTFC        time.Duration `tare:"server_ttfc_ms" default:"200" min:"0" help:"Time from the end of input to the mock's first chunk."`
	ServerTPOC        time.Duration `tare:"server_tpoc_ms" default:"20" min:"0" help:"Time between the mock's chunks."`
}

// STT is the workload of the speech-to-text pathway.
type STT struct {
	STTInput
	NumResponseChunks int           `tare:"num_response_chunks" default:"40" min:"1" max:"1000000" help:"Transcript deltas in an answer."`
	ServerTTFC        time.Duration `tare:"server_ttfc_ms" default:"200" min:"0" help:"Time from the end of input to the mock's first delta."`
	ServerTPOC        time.Duration `tare:"server_tpoc_ms" default:"50" min:"0" help:"Time between the mock's deltas."`
}
