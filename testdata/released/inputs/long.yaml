long: {profile: dense, min_prompt_tokens: 500}
engine: {prefill_ms: 20, decode_ms: 2}
