concurrency: 2
num_sessions: 4
capacity_max: 3
text: {input_tokens: 8, num_response_chunks: 3, server_ttfc_ms: 10, server_tpoc_ms: 2}

# Beyond any stall.
dispatch_drift_threshold_ms: 10000
delivery_lag_threshold_ms: 10000
server_pacing_threshold_ms: 10000
input_pacing_threshold_ms: 10000
