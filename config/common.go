// Package config holds the groups of settings that gates.Config and fidelity.Config
// are made of.
//
// A field's tags give its name in YAML, variables and flags (tare), its default and
// its range. A nil pointer is unset. Start from gates.Defaults or fidelity.Defaults,
// since the zero value of a group is not its default.
package config

import "time"

// Common holds the settings of every check.
type Common struct {
	// YAML file of settings.
	Config string `tare:"config" path:"true"`

	// Folder for reports. Each run gets a new folder inside it.
	OutputDir string `tare:"output_dir" default:"tare-report" path:"true"`

	// Folder of golden baselines.
	BaselineDir string `tare:"baseline_dir" default:"testdata/baselines" path:"true"`

	// Add this run to the golden baseline, unless it failed or was inconclusive.
	Update bool `tare:"update"`

	// Start the golden baseline afresh from this run: the way to accept a slowdown.
	Reset bool `tare:"reset"`

	// Why the baseline is reset. It is stored in the golden file.
	Reason string `tare:"reason"`

	// Fail where a check would skip.
	Strict bool `tare:"strict"`

	// Fail a gate that has no baseline to be compared with.
	RequireBaseline bool `tare:"require_baseline"`

	// Show each whole report, as report.txt has it, and log progress every five seconds.
	Verbose bool `tare:"verbose"`

	// Name of this machine in baselines. Unset, it comes from the hardware.
	Machine string `tare:"machine"`

	// What is being measured. Unset, it is the git commit, marked if there are uncommitted changes.
	Revision string `tare:"revision"`

	// How time is kept. Systems other than Linux always get portable.
	Clock string `tare:"clock" default:"tuned" oneof:"tuned,portable"`

	// Send unmeasured requests first, and size prompts by the server's token count. When false, a word
	// stands for a token.
	Warmup bool `tare:"warmup" default:"true"`

	// Time limit of one request.
	RequestTimeout time.Duration `tare:"request_timeout_s" default:"300" above:"0"`

	// Run each combination of values as a subtest, such as
	// concurrency=50,200;text.server_tpoc_ms=10,20.
	Sweep string `tare:"sweep"`
}

// TTSInput says how text reaches a speech server.
type TTSInput struct {
	// Words in each input message of a WebSocket pathway.
	InputChunkTokens int `tare:"input_chunk_tokens" default:"4" min:"1" max:"100000"`

	// Words sent per second on a WebSocket pathway.
	InputPacingTPS float64 `tare:"input_pacing_tps" default:"50" above:"0"`

	// Voice to ask for. Unset, the tts pathway asks for alloy and the others name none.
	Voice string `tare:"voice"`
}

// SegmentGap returns the time between two input messages.
func (in TTSInput) SegmentGap() time.Duration {
	seconds := min(float64(in.InputChunkTokens)/in.InputPacingTPS, 24*time.Hour.Seconds())
	return max(time.Duration(seconds*float64(time.Second)+0.5), 1)
}

// STTInput says what audio reaches a transcription server, and how.
type STTInput struct {
	// Length of the synthetic clip.
	InputLength time.Duration `tare:"input_seconds" default:"3" above:"0" max:"3600"`

	// Bytes of audio in each input message. Must be even.
	InputChunkBytes int `tare:"input_chunk_bytes" default:"4096" min:"2" max:"1048576"`

	// Samples per second of the clip.
	SampleRate int `tare:"sample_rate" default:"16000" min:"1" max:"384000"`
}
