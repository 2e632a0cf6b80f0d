serving: {trace_file: inputs/trace.jsonl, trace_speed: 2, max_input_tokens: 1000}
engine: {decode_ms: 20}
