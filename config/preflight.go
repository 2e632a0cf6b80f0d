package config

import "time"

// Text is the workload of the text pathways, of embeddings and of rerank.
type Text struct {
	// Words in the prompt.
	InputTokens int `tare:"input_tokens" default:"100" min:"1" max:"1000000"`

	// Chunks in a streamed answer.
	NumResponseChunks int `tare:"num_response_chunks" default:"100" min:"1" max:"1000000"`

	// Time from the request to the mock's first chunk.
	ServerTTFC time.Duration `tare:"server_ttfc_ms" default:"200" min:"0"`

	// Time between the mock's chunks.
	ServerTPOC time.Duration `tare:"server_tpoc_ms" default:"20" min:"0"`

	// Requests of a conversation. Each body is then built after the answer before it, and carries that.
	Turns int `tare:"turns" default:"1" min:"1" max:"10000"`

	// Pause between an answer and the next turn.
	Think time.Duration `tare:"think_s" min:"0" max:"3600"`

	// Sub-agents that run side by side after each turn but the last, with one request each.
	SubAgents int `tare:"sub_agents" min:"0" max:"64"`

	// Made-up images in each request, on the pathways that take them.
	Images int `tare:"images" min:"0" max:"64"`

	// Width and height of each, in pixels.
	ImageSize string `tare:"image_size" default:"1024x768"`

	// Inputs in an embeddings request, or documents in one to rerank. 0 stands for 1.
	BatchSize int `tare:"batch_size" default:"1" min:"0" max:"2048"`

	// False asks every text pathway for whole answers.
	Stream *bool `tare:"stream" default:"true"`

	// Share of the streamed answers whose client leaves, halfway through them.
	CancelFraction float64 `tare:"cancel_fraction" min:"0" max:"0.9"`

	// Certify the completions pathway in streaming mode.
	CompletionsStream bool `tare:"completions_stream"`
}

// TTS is the workload of the three text-to-speech pathways.
type TTS struct {
	// Words to speak.
	InputTokens int `tare:"input_tokens" default:"100" min:"1" max:"1000000"`

	// How text reaches a speech server.
	TTSInput

	// Audio chunks in an answer.
	NumResponseChunks int `tare:"num_response_chunks" default:"100" min:"1" max:"1000000"`

	// Time from the end of input to the mock's first chunk.
	ServerTTFC time.Duration `tare:"server_ttfc_ms" default:"200" min:"0"`

	// Time between the mock's chunks.
	ServerTPOC time.Duration `tare:"server_tpoc_ms" default:"20" min:"0"`
}

// STT is the workload of the speech-to-text pathway.
type STT struct {
	// What audio reaches a transcription server.
	STTInput

	// Transcript deltas in an answer.
	NumResponseChunks int `tare:"num_response_chunks" default:"40" min:"1" max:"1000000"`

	// Time from the end of input to the mock's first delta.
	ServerTTFC time.Duration `tare:"server_ttfc_ms" default:"200" min:"0"`

	// Time between the mock's deltas.
	ServerTPOC time.Duration `tare:"server_tpoc_ms" default:"50" min:"0"`
}
