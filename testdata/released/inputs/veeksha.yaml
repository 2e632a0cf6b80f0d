checks: [chat, streaming_tts_openai, streaming_tts_vajra]
delivery-lag-threshold-ms: 7.0
num_client_threads: 4
num_dispatcher_threads: 2
num_completion_threads: 2
runtime:
  max_sessions: 250
  num_client_threads: 4
  num_dispatcher_threads: 2
  num_completion_threads: 2
