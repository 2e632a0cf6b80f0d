# Gates for a real server on this machine. Record its baselines once:
#
#   TARE_CONFIG=testdata/settings/server.yaml TARE_UPDATE=1 go test -v ./fidelity -run 'TestTTFT|TestServing'
#
# Later runs, without TARE_UPDATE, are held to them. In CI add
# TARE_REQUIRE_BASELINE=1, and pass a key as TARE_API_KEY, not in this file.

url: http://127.0.0.1:8000
require_url: true
wait_ready_s: 120

ttft:
  prompt_lengths: [256, 1024, 4096]
  repeats: 12

serving:
  num_requests: 64
  concurrency: 8
  input_tokens: 256
  output_tokens: 64
  slo:
    ttft_ms: 2000
    itl_ms: 100
