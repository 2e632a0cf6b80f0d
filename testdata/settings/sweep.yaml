# The chat pathway at three loads and two speeds: six subtests, then one table.
#
#   TARE_CONFIG=testdata/settings/sweep.yaml go test -v ./fidelity -run TestPreflight

checks: [chat]
num_sessions: 400

text:
  num_response_chunks: 25
  server_ttfc_ms: 100

sweep:
  concurrency: [50, 100, 200]
  text.server_tpoc_ms: [10, 20]
