serving: {pathway: responses, num_requests: 4, concurrency: 4, input_tokens: 32, output_tokens: 16}
engine: {decode_ms: 5}
