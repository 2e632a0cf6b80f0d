// Streams from the base URL in the first argument, and prints what it counted.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const client = new OpenAI({ baseURL: process.argv[2], apiKey: "none", maxRetries: 0 });
const anthropic = new Anthropic({ baseURL: new URL(process.argv[2]).origin, apiKey: "none", maxRetries: 0 });
const model = (await client.models.list()).data[0].id;
const bytesPerAudioChunk = 1024;

async function sum(stream, size) {
  let total = 0;
  for await (const part of stream) total += size(part);
  return total;
}

const pathways = {
  chat: async () =>
    sum(
      await client.chat.completions.create({
        model, messages: [{ role: "user", content: "hello" }], stream: true, stream_options: { include_usage: true },
      }),
      (event) => (event.choices[0]?.delta.content ? 1 : 0),
    ),
  completions: async () =>
    sum(await client.completions.create({ model, prompt: "hello", max_tokens: 7, stream: true }), (event) => (event.choices[0].text ? 1 : 0)),
  // The two helpers build the answer from its events, and throw if those are out of order.
  responses: async () => {
    const stream = client.responses.stream({ model, input: "hello", max_output_tokens: 17 });
    const deltas = await sum(stream, (event) => (event.type === "response.output_text.delta" ? 1 : 0));
    return (await stream.finalResponse()).output[0].content[0].text === "tok ".repeat(deltas) ? deltas : 0;
  },
  messages: async () => {
    const message = await anthropic.messages.stream({ model, max_tokens: 5, messages: [{ role: "user", content: "hello" }] }).finalMessage();
    return message.content[0].text === "tok ".repeat(message.usage.output_tokens) ? message.usage.output_tokens : 0;
  },
  embeddings: async () => {
    const { data } = await client.embeddings.create({ model, input: ["a", "b"] });
    return data.length === 2 && data[1].embedding.length === 3072 ? 1 : 0;
  },
  // Reads may join chunks of audio, so bytes are counted.
  tts: async () => {
    const response = await client.audio.speech.create({ model, voice: "alloy", input: "hello", response_format: "pcm" });
    return (await sum(response.body, (bytes) => bytes.length)) / bytesPerAudioChunk;
  },
};

const saw = {};
for (const [name, call] of Object.entries(pathways)) {
  const answers = await Promise.all(Array.from({ length: 4 }, call));
  saw[name] = { requests: answers.length, chunks: answers.reduce((a, b) => a + b) };
}
console.log(JSON.stringify(saw));
