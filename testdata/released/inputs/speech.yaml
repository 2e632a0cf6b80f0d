serving: {pathway: realtime_tts, num_requests: 4, concurrency: 4, input_tokens: 8}
tts: {voice: alloy, input_pacing_tps: 400}
