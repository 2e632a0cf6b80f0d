package program_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/gates"
)

// fields holds the fields of a Config, by the name of their setting.
type fields map[string]any

// TestWriteSettings writes what every field was set to in settings.json. Paths in
// it are relative to the working folder.
func TestWriteSettings(t *testing.T) {
	data, err := json.MarshalIndent(map[string]fields{
		"fidelity": fidelityFields(fidelity.Settings(t)),
		"gates":    gatesFields(gates.Settings(t)),
	}, "", "  ")
	require.NoError(t, err)
	dir, err := os.Getwd()
	require.NoError(t, err)
	text := strings.ReplaceAll(string(data), dir+string(filepath.Separator), "")
	require.NoError(t, os.WriteFile("settings.json", []byte(text+"\n"), 0o600))
}

func fidelityFields(c fidelity.Config) fields {
	return fields{
		"config":                      c.Config,
		"output_dir":                  c.OutputDir,
		"baseline_dir":                c.BaselineDir,
		"update":                      c.Update,
		"reset":                       c.Reset,
		"strict":                      c.Strict,
		"require_baseline":            c.RequireBaseline,
		"machine":                     c.Machine,
		"revision":                    c.Revision,
		"clock":                       c.Clock,
		"warmup":                      c.Warmup,
		"request_timeout_s":           c.RequestTimeout,
		"sweep":                       c.Sweep,
		"concurrency":                 c.Concurrency,
		"num_sessions":                c.NumSessions,
		"rampup_seconds":              c.Rampup,
		"workers":                     c.Workers,
		"max_attempts":                c.MaxAttempts,
		"dispatch_drift_threshold_ms": c.DispatchDriftThreshold,
		"delivery_lag_threshold_ms":   c.DeliveryLagThreshold,
		"server_pacing_threshold_ms":  c.ServerPacingThreshold,
		"input_pacing_threshold_ms":   c.InputPacingThreshold,
		"max_unpaired_fraction":       c.MaxUnpairedFraction,
		"check_text":                  c.CheckText,
		"check_completions":           c.CheckCompletions,
		"check_tts":                   c.CheckTTS,
		"check_realtime_tts":          c.CheckRealtimeTTS,
		"check_vajra_tts":             c.CheckVajraTTS,
		"check_stt":                   c.CheckSTT,
		"mock_addr":                   c.MockAddr,
		"via":                         c.Via,
		"capacity":                    c.Capacity,
		"capacity_max":                c.CapacityMax,
		"text.input_tokens":           c.Text.InputTokens,
		"text.num_response_chunks":    c.Text.NumResponseChunks,
		"text.server_ttfc_ms":         c.Text.ServerTTFC,
		"text.server_tpoc_ms":         c.Text.ServerTPOC,
		"text.completions_stream":     c.Text.CompletionsStream,
		"tts.input_tokens":            c.TTS.InputTokens,
		"tts.input_chunk_tokens":      c.TTS.InputChunkTokens,
		"tts.input_pacing_tps":        c.TTS.InputPacingTPS,
		"tts.voice":                   c.TTS.Voice,
		"tts.num_response_chunks":     c.TTS.NumResponseChunks,
		"tts.server_ttfc_ms":          c.TTS.ServerTTFC,
		"tts.server_tpoc_ms":          c.TTS.ServerTPOC,
		"stt.input_seconds":           c.STT.InputLength,
		"stt.input_chunk_bytes":       c.STT.InputChunkBytes,
		"stt.sample_rate":             c.STT.SampleRate,
		"stt.num_response_chunks":     c.STT.NumResponseChunks,
		"stt.server_ttfc_ms":          c.STT.ServerTTFC,
		"stt.server_tpoc_ms":          c.STT.ServerTPOC,
	}
}

func gatesFields(c gates.Config) fields {
	return fields{
		"config":                            c.Config,
		"output_dir":                        c.OutputDir,
		"baseline_dir":                      c.BaselineDir,
		"update":                            c.Update,
		"reset":                             c.Reset,
		"strict":                            c.Strict,
		"require_baseline":                  c.RequireBaseline,
		"machine":                           c.Machine,
		"revision":                          c.Revision,
		"clock":                             c.Clock,
		"warmup":                            c.Warmup,
		"request_timeout_s":                 c.RequestTimeout,
		"sweep":                             c.Sweep,
		"url":                               c.URL,
		"require_url":                       c.RequireURL,
		"target":                            c.Target,
		"wait_ready_s":                      c.WaitReady,
		"model":                             c.Model,
		"api_key":                           c.APIKey,
		"headers":                           c.Headers,
		"extra_body":                        c.ExtraBody,
		"max_tokens_field":                  c.MaxTokensField,
		"ca_file":                           c.CAFile,
		"against":                           c.Against,
		"lifecycle_drift_warn_threshold_ms": c.LifecycleWarn,
		"ttft.prompt_lengths":               c.TTFT.PromptLengths,
		"ttft.repeats":                      c.TTFT.Repeats,
		"ttft.median_limit_pct":             c.TTFT.MedianLimitPct,
		"ttft.p90_limit_pct":                c.TTFT.P90LimitPct,
		"ttft.noise_floor_ms":               c.TTFT.NoiseFloor,
		"ttft.max_rounds":                   c.TTFT.MaxRounds,
		"long.profile":                      c.Long.Profile,
		"long.min_prompt_tokens":            c.Long.MinPromptTokens,
		"long.prompt_file":                  c.Long.PromptFile,
		"long.repeats":                      c.Long.Repeats,
		"long.median_limit_pct":             c.Long.MedianLimitPct,
		"long.p90_limit_pct":                c.Long.P90LimitPct,
		"serving.pathway":                   c.Serving.Pathway,
		"serving.num_requests":              c.Serving.NumRequests,
		"serving.concurrency":               c.Serving.Concurrency,
		"serving.rate":                      c.Serving.Rate,
		"serving.arrival":                   c.Serving.Arrival,
		"serving.input_tokens":              c.Serving.InputTokens,
		"serving.output_tokens":             c.Serving.OutputTokens,
		"serving.prompts_file":              c.Serving.PromptsFile,
		"serving.audio_file":                c.Serving.AudioFile,
		"serving.slo.ttft_ms":               c.Serving.SLO.TTFT,
		"serving.slo.itl_ms":                c.Serving.SLO.ITL,
		"serving.slo.e2e_ms":                c.Serving.SLO.E2E,
		"serving.max_failed_fraction":       c.Serving.MaxFailedFraction,
		"serving.latency_limit_pct":         c.Serving.LatencyLimitPct,
		"serving.throughput_limit_pct":      c.Serving.ThroughputLimitPct,
		"serving.max_rounds":                c.Serving.MaxRounds,
		"shard.index":                       c.Shard.Index,
		"shard.count":                       c.Shard.Count,
		"shard.start_at":                    c.Shard.StartAt,
		"engine.prefill_ms":                 c.Engine.Prefill,
		"engine.decode_ms":                  c.Engine.Decode,
		"engine.slots":                      c.Engine.Slots,
		"engine.context_tokens":             c.Engine.ContextTokens,
		"tts.input_chunk_tokens":            c.TTS.InputChunkTokens,
		"tts.input_pacing_tps":              c.TTS.InputPacingTPS,
		"tts.voice":                         c.TTS.Voice,
		"stt.input_seconds":                 c.STT.InputLength,
		"stt.input_chunk_bytes":             c.STT.InputChunkBytes,
		"stt.sample_rate":                   c.STT.SampleRate,
	}
}
