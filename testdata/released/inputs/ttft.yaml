ttft: {prompt_lengths: [64, 128], repeats: 1}
engine: {prefill_ms: 100, decode_ms: 2}
