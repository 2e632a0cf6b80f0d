package settings

import "time"

// Common holds the settings of every check.
type Common struct {
	Config          string        `tare:"config" path:"true" help:"YAML file of settings."`
	OutputDir       string        `tare:"output_dir" default:"tare-report" path:"true" help:"Folder for reports. Each run gets a new folder inside it."`
	BaselineDir     string        `tare:"baseline_dir" default:"testdata/baselines" path:"true" help:"Folder of golden baselines."`
	Update          bool          `tare:"update" help:"Add this run to the golden baseline, unless it failed or was inconclusive."`
	Reset           bool          `tare:"reset" help:"Start the golden baseline afresh from this run: the way to accept a slowdown."`
	Strict          bool          `tare:"strict" help:"Fail where a check would skip."`
	RequireBaseline bool          `tare:"require_baseline" help:"Fail a gate that has no baseline to be held to."`
	Machine         string        `tare:"machine" help:"Name of this machine in baselines. Unset, it comes from the hardware."`
	Revision        string        `tare:"revision" help:"What is being measured. Unset, it is the git commit."`
	Clock           string        `tare:"clock" default:"tuned" oneof:"tuned,portable" help:"How time is kept. Systems other than Linux always get portable."`
	Warmup          bool          `tare:"warmup" default:"true" help:"Send unmeasured requests first, and size prompts by the server's token count. When false, a word stands for a token."`
	RequestTimeout  time.Duration `tare:"request_timeout_s" default:"300" above:"0" help:"Time limit of one request."`
	Sweep           string        `tare:"sweep" help:"Run each combination of values as a subtest, such as concurrency=50,200;text.server_tpoc_ms=10,20."`
}

// TTSInput says how text reaches a speech server.
type TTSInput struct {
	InputChunkTokens int     `tare:"input_chunk_tokens" default:"4" min:"1" max:"100000" help:"Words in each input message of a WebSocket pathway."`
	InputPacingTPS   float64 `tare:"input_pacing_tps" default:"50" above:"0" help:"Words sent per second on a WebSocket pathway."`
	Voice            string  `tare:"voice" help:"Voice to ask for. Unset, the tts pathway asks for alloy and the others name none."`
}

// STTInput says what audio reaches a transcription server, and how.
type STTInput struct {
	InputLength     time.Duration `tare:"input_seconds" default:"3" above:"0" max:"3600" help:"Length of the synthetic clip."`
	InputChunkBytes int           `tare:"input_chunk_bytes" default:"4096" min:"2" max:"1048576" help:"Bytes of audio in each input message. Must be even."`
	SampleRate      int           `tare:"sample_rate" default:"16000" min:"1" max:"384000" help:"Samples per second of the clip."`
}

// SegmentGap returns the time between two input messages.
func (in TTSInput) SegmentGap() time.Duration {
	seconds := min(float64(in.InputChunkTokens)/in.InputPacingTPS, 24*time.Hour.Seconds())
	return max(time.Duration(seconds*float64(time.Second)+0.5), 1)
}
