# The engine's four slots take four users: a fifth waits for a whole answer.
search: {by: concurrency, step_s: 0.8, min: 2, max: 8}
serving: {input_tokens: 32, output_tokens: 4, slo: {e2e_ms: 230, percentile: 90}}
engine: {decode_ms: 50, batch_decode_ms: 0, slots: 4}
