# All six preflight pathways in about 20 s, at the default load and limits.
# Only the sessions are fewer and shorter.
#
#   TARE_CONFIG=testdata/settings/quick.yaml go test -v ./fidelity -run TestPreflight

num_sessions: 200

text:
  num_response_chunks: 20
  server_ttfc_ms: 100
  server_tpoc_ms: 20

tts:
  input_tokens: 20
  input_pacing_tps: 100
  num_response_chunks: 15
  server_ttfc_ms: 100
  server_tpoc_ms: 20

stt:
  input_seconds: 0.384 # three messages of 128 ms
  num_response_chunks: 10
  server_ttfc_ms: 100
  server_tpoc_ms: 20
