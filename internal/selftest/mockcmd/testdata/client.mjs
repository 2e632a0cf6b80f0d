// Streams from the base URL in the first argument, and prints what it counted.
import OpenAI from "openai";

const client = new OpenAI({ baseURL: process.argv[2], apiKey: "none", maxRetries: 0 });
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
