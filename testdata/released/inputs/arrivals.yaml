search: {by: rate, step_s: 0.8, min: 20, max: 40}
serving: {input_tokens: 32, output_tokens: 4, slo: {e2e_ms: 2000, percentile: 90}}
engine: {decode_ms: 10, batch_decode_ms: 0}
