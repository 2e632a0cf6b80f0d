serving: {requests_file: inputs/requests.jsonl, concurrency: 4}
engine: {decode_ms: 20}
