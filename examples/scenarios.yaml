# Four kinds of traffic, for: tare run --config examples/scenarios.yaml --url http://127.0.0.1:8000
#
# Each mix of lengths is the 10th, 30th, 50th, 70th and 90th percentile of a public trace, with equal weights. Prompts and
# answers are drawn apart. The loads are starting points for one GPU, and are not from the traces.
# The server needs a context of 40,000 tokens. For a smaller one, set serving.max_input_tokens and ttft.prompt_lengths,
# and leave out coding-agent, as with --scenario chat,retrieval,batch.
scenarios:
  # The first 1,999 requests of Microsoft's Azure LLM inference trace of 2023, conversation (CC-BY-4.0):
  # github.com/Azure/AzurePublicDataset, published with Splitwise (Patel et al., ISCA 2024).
  chat:
    ttft.prompt_lengths: [203, 1032, 1989]
    serving:
      input_lengths: 203:20,420:20,1032:20,1127:20,1989:20
      output_lengths: 57:20,106:20,239:20,399:20,436:20
      concurrency: 16
      num_requests: 160

  # Long context and a short answer. The first 2,000 requests of Mooncake's conversation trace (Apache-2.0):
  # github.com/kvcache-ai/Mooncake, FAST25-release/traces. It stands in for retrieval, and is not a trace of that.
  retrieval:
    ttft.prompt_lengths: [1026, 7967, 29448]
    serving:
      input_lengths: 1026:20,3907:20,7967:20,14854:20,29448:20
      output_lengths: 25:20,225:20,363:20,460:20,602:20
      concurrency: 8
      num_requests: 80

  # The 29 requests of the main agents in four of WEKA's coding sessions (Apache-2.0), 0103, 0187, 0291 and 0504:
  # github.com/callanjfox/kv-cache-tester, traces. The prefix is their mean of tools and system prompt, and an input is
  # what a turn adds. Their pauses, 9 s at the median, are left out, so concurrency counts the agents that are at work.
  coding-agent:
    ttft.prompt_lengths: [376, 10866]
    serving:
      prefix_tokens: 10866
      input_lengths: 15:20,31:20,376:20,1674:20,3580:20
      output_lengths: 130:20,218:20,257:20,395:20,1030:20
      session_turns: 3:75,20:25
      max_input_tokens: 38000
      concurrency: 8
      num_requests: 120

  # Nobody waits, so the queue is always full. The first 2,000 requests of Mooncake's synthetic trace, from the same place.
  batch:
    ttft.prompt_lengths: [88, 4174]
    serving:
      input_lengths: 24:20,88:20,4174:20,17370:20,36028:20
      output_lengths: 4:20,31:20,153:20,272:20,444:20
      concurrency: 32
      num_requests: 160
