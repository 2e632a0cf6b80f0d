# A preflight file with Veeksha's keys, which tare reads as it is.
#
#   TARE_CONFIG=testdata/settings/veeksha.yaml go test -v ./fidelity -run TestPreflight

checks: [chat, streaming_tts_openai, stt]
concurrency: 25
output_dir: tare-report

runtime:
  max_sessions: 250 # num_sessions
  num_client_threads: 4 # these three have no effect
  num_dispatcher_threads: 2
  num_completion_threads: 2

delivery_lag_threshold_ms: 10.0
server_pacing_threshold_ms: 10.0
max_unpaired_fraction: 0.0

text:
  input_tokens: 100
  num_response_chunks: 50
  server_ttfc_ms: 200.0
  server_tpoc_ms: 20.0

stt:
  input_seconds: 1.5
  sample_rate: 16000
