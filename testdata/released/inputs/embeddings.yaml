serving: {pathway: embeddings, batch_size: 2, num_requests: 4, concurrency: 4, input_tokens: 64}
engine: {prefill_ms: 200}
