serving: {pathway: stt, num_requests: 4, concurrency: 4}
stt: {input_seconds: 0.1}
