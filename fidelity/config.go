package fidelity

import (
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/settings"
)

// Config holds the settings of the checks that judge the harness. Start from Settings or
// Defaults. Package config describes the fields of each group, and the tags.
type Config struct {
	// Folders, baselines and what else every check has.
	config.Common

	// Streams in flight. A finished request frees its slot for the next.
	Concurrency int `tare:"concurrency" default:"50" min:"1" max:"100000"`

	// Sessions per second that the preflight starts, at Poisson times, in place of its closed loop.
	// Concurrency and rampup_seconds then have no effect. For a server's load, see serving.rate.
	Rate float64 `tare:"rate" min:"0" max:"1000000"`

	// Measured requests for each pathway.
	NumSessions int `tare:"num_sessions" default:"500" min:"1" max:"10000000"`

	// Time over which the first streams start. Unset, it is one session's length; 0 starts all at
	// once.
	Rampup *time.Duration `tare:"rampup_seconds" min:"0"`

	// Client workers. 0 gives every stream its own.
	Workers int `tare:"workers" min:"0" max:"100000"`

	// Most runs of one pathway. A run is repeated only when stalls of the host are shown to have
	// made it fail.
	MaxAttempts int `tare:"max_attempts" default:"3" min:"1" max:"10"`

	// Limit on p99 from a request being due to its being sent, and on p99 read lag.
	DispatchDriftThreshold time.Duration `tare:"dispatch_drift_threshold_ms" default:"10" above:"0"`

	// Limit on p99 delivery of requests, chunks and input segments.
	DeliveryLagThreshold time.Duration `tare:"delivery_lag_threshold_ms" default:"5" above:"0"`

	// Limit on p99 error of the mock's own schedule.
	ServerPacingThreshold time.Duration `tare:"server_pacing_threshold_ms" default:"5" above:"0"`

	// Limit on p99 error of paced input.
	InputPacingThreshold time.Duration `tare:"input_pacing_threshold_ms" default:"10" above:"0"`

	// Largest share of requests that the logs of client and mock may disagree on.
	MaxUnpairedFraction float64 `tare:"max_unpaired_fraction" default:"0.02" min:"0" max:"1"`

	// Certify the chat pathway.
	CheckText bool `tare:"check_text" default:"true" pathway:"chat"`

	// Certify the completions pathway.
	CheckCompletions bool `tare:"check_completions" default:"true" pathway:"completions"`

	// Certify the tts pathway.
	CheckTTS bool `tare:"check_tts" default:"true" pathway:"tts"`

	// Certify the realtime_tts pathway.
	CheckRealtimeTTS bool `tare:"check_realtime_tts" default:"true" pathway:"realtime_tts"`

	// Certify the vajra_tts_stream pathway.
	CheckVajraTTS bool `tare:"check_vajra_tts" default:"true" pathway:"vajra_tts_stream"`

	// Certify the stt pathway.
	CheckSTT bool `tare:"check_stt" default:"true" pathway:"stt"`

	// Certify the responses pathway.
	CheckResponses bool `tare:"check_responses" default:"false" pathway:"responses"`

	// Certify the messages pathway.
	CheckMessages bool `tare:"check_messages" default:"false" pathway:"messages"`

	// Certify the embeddings pathway.
	CheckEmbeddings bool `tare:"check_embeddings" default:"false" pathway:"embeddings"`

	// Certify the rerank pathway.
	CheckRerank bool `tare:"check_rerank" default:"false" pathway:"rerank"`

	// Certify the clients over TLS: the mock serves HTTPS.
	TLS bool `tare:"tls"`

	// Fixed host:port for the mock, so that a gateway can be pointed at it.
	MockAddr string `tare:"mock_addr"`

	// URL of a gateway that forwards to mock_addr. The clients go through it.
	Via string `tare:"via" secret:"url"`

	// PEM certificates to trust beside the system's.
	CAFile string `tare:"ca_file" path:"true"`

	// What else the gateway of via asks for.
	config.Gateway

	// Run TestCapacity: find the highest concurrency at which each chosen pathway passes.
	Capacity bool `tare:"capacity"`

	// Highest concurrency that TestCapacity tries.
	CapacityMax int `tare:"capacity_max" default:"3200" min:"1" max:"100000"`

	// The workload of the text pathways, of embeddings and of rerank.
	Text config.Text `tare:"text"`

	// The workload of the text-to-speech pathways.
	TTS config.TTS `tare:"tts"`

	// The workload of the speech-to-text pathway.
	STT config.STT `tare:"stt"`
}

// Defaults returns the default settings.
func Defaults() Config { return Config(settings.Defaults[settings.Preflight]()) }
