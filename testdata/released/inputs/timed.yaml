serving: {duration_s: 0.3, rampup_s: 0.1, rate: 40, arrival: gamma, burstiness: 2, input_tokens: 32, output_tokens: 4}
engine: {decode_ms: 20}
