# A short run with limits so wide that the machine decides nothing.
concurrency: 2
num_sessions: 2
dispatch_drift_threshold_ms: 5000
delivery_lag_threshold_ms: 5000
server_pacing_threshold_ms: 5000
input_pacing_threshold_ms: 5000
text: {num_response_chunks: 3, server_ttfc_ms: 10}
tts: {num_response_chunks: 3, server_ttfc_ms: 10, input_tokens: 4}
stt: {num_response_chunks: 3, server_ttfc_ms: 10, input_seconds: 0.1}
ttft: {prompt_lengths: [256], repeats: 2}
serving: {num_requests: 2, output_tokens: 4}
