serving: {num_requests: 8, concurrency: 4, turns: 2, think_s: 0.01, prefix_tokens: 48, prefixes: 2, input_lengths: "lognormal(40,10)", output_lengths: "uniform(3,5)", seed: 7}
engine: {decode_ms: 20}
