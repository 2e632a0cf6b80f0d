extra_body: {seed: 7, top_k: null, chat_template_kwargs: {enable_thinking: false}}
serving: {num_requests: 4, rate: 100, output_tokens: 4, prompts_file: inputs/prompts.txt}
engine: {decode_ms: 20}
