// Command tinygguf writes a tiny llama-architecture GGUF model with random
// weights, so that a real inference server can be tested without a download.
//
//	go run ./internal/selftest/testsupport/tinygguf -o tiny.gguf
//	llama-server -m tiny.gguf -a tiny --host 127.0.0.1 -c 40960 -np 1 -t 1 --cache-ram 0
//
// Every printable ASCII character is one token; other input falls back to one
// token per byte. The model answers with lower-case letters only, one per
// token, and never ends a reply by itself unless -eos is given.
package main

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand"
	"os"
)

const (
	alignment = 32

	// GGUF metadata value types.
	typeU32, typeI32, typeF32, typeBool, typeString, typeArray = 4, 5, 6, 7, 8, 9

	// Token types.
	tokNormal, tokUnknown, tokControl, tokByte = 1, 2, 3, 6

	chatML = "{% for m in messages %}{{ '<|im_start|>' + m['role'] + '\\n' + m['content'] + '<|im_end|>\\n' }}{% endfor %}" +
		"{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)

// buffer encodes GGUF's little-endian values and length-prefixed strings.
type buffer struct{ bytes.Buffer }

func (b *buffer) put(values ...any) {
	for _, v := range values {
		if s, ok := v.(string); ok {
			b.put(uint64(len(s)))
			b.WriteString(s)
		} else if err := binary.Write(b, binary.LittleEndian, v); err != nil {
			panic(err)
		}
	}
}

func (b *buffer) pad() { b.Write(make([]byte, -b.Len()&(alignment-1))) }

// file accumulates the three sections of a GGUF version 3 file.
type file struct {
	meta, index, data buffer
	keys, tensors     uint64
}

func (f *file) set(key string, value any) {
	f.keys++
	f.meta.put(key)
	switch v := value.(type) {
	case int:
		f.meta.put(uint32(typeU32), uint32(v))
	case float64:
		f.meta.put(uint32(typeF32), float32(v))
	case bool:
		f.meta.put(uint32(typeBool), v)
	case string:
		f.meta.put(uint32(typeString), v)
	case []int32:
		f.meta.put(uint32(typeArray), uint32(typeI32), uint64(len(v)), v)
	case []float32:
		f.meta.put(uint32(typeArray), uint32(typeF32), uint64(len(v)), v)
	case []string:
		f.meta.put(uint32(typeArray), uint32(typeString), uint64(len(v)))
		for _, s := range v {
			f.meta.put(s)
		}
	default:
		panic(fmt.Sprintf("%s: unsupported type %T", key, value))
	}
}

// tensor adds an F32 tensor. GGUF lists the row length first.
func (f *file) tensor(name string, values []float32, dims ...int) {
	f.tensors++
	f.index.put(name, uint32(len(dims)))
	for _, d := range dims {
		f.index.put(uint64(d))
	}
	f.index.put(uint32(0), uint64(f.data.Len()))
	f.data.put(values)
	f.data.pad()
}

func (f *file) encode() []byte {
	var b buffer
	b.put([]byte("GGUF"), uint32(3), f.tensors, f.keys, f.meta.Bytes(), f.index.Bytes())
	b.pad()
	b.put(f.data.Bytes())
	return b.Bytes()
}

func main() {
	log.SetFlags(0)
	var (
		out    = flag.String("o", "tiny.gguf", "output file")
		dim    = flag.Int("dim", 128, "embedding length")
		heads  = flag.Int("heads", 2, "attention heads")
		layers = flag.Int("layers", 2, "transformer blocks")
		ff     = flag.Int("ff", 512, "feed-forward length")
		ctx    = flag.Int("ctx", 65536, "declared context length")
		seed   = flag.Int64("seed", 1, "seed of the weights")
		eos    = flag.Bool("eos", false, "make end-of-sequence the likeliest token, always")
	)
	flag.Parse()
	if *dim < 1 || *heads < 1 || *layers < 1 || *ff < 1 || *ctx < 1 || *dim%(2**heads) != 0 {
		log.Fatal("tinygguf: sizes must be positive and -dim a multiple of twice -heads")
	}
	d := *dim

	const unkID, bosID, eosID = 0, 1, 2
	tokens := []string{"<unk>", "<s>", "<|im_end|>", "<|im_start|>"}
	types := []int32{tokUnknown, tokControl, tokControl, tokControl}
	for c := 0; c < 256; c++ {
		tokens, types = append(tokens, fmt.Sprintf("<0x%02X>", c)), append(types, tokByte)
	}
	tokens, types = append(tokens, "\u2581"), append(types, tokNormal) // SentencePiece's space
	for c := '!'; c <= '~'; c++ {
		tokens, types = append(tokens, string(c)), append(types, tokNormal)
	}
	vocab := len(tokens)

	var f file
	f.set("general.architecture", "llama")
	f.set("general.name", "tiny")
	f.set("general.file_type", 0) // all F32
	f.set("llama.context_length", *ctx)
	f.set("llama.embedding_length", d)
	f.set("llama.block_count", *layers)
	f.set("llama.feed_forward_length", *ff)
	f.set("llama.attention.head_count", *heads)
	f.set("llama.attention.head_count_kv", *heads)
	f.set("llama.attention.layer_norm_rms_epsilon", 1e-5)
	f.set("llama.rope.dimension_count", d / *heads)
	f.set("llama.vocab_size", vocab)
	f.set("tokenizer.ggml.model", "llama")
	f.set("tokenizer.ggml.tokens", tokens)
	f.set("tokenizer.ggml.scores", make([]float32, vocab))
	f.set("tokenizer.ggml.token_type", types)
	f.set("tokenizer.ggml.unknown_token_id", unkID)
	f.set("tokenizer.ggml.bos_token_id", bosID)
	f.set("tokenizer.ggml.eos_token_id", eosID)
	f.set("tokenizer.ggml.add_bos_token", true)
	f.set("tokenizer.ggml.add_space_prefix", false)
	f.set("tokenizer.chat_template", chatML)

	rng := rand.New(rand.NewSource(*seed))
	random := func(n int, scale float64) []float32 {
		v := make([]float32, n)
		for i := range v {
			v[i] = float32(rng.NormFloat64() * scale)
		}
		return v
	}
	norm := func(name string) {
		v := make([]float32, d)
		for i := range v {
			v[i] = 1
		}
		f.tensor(name, v, d)
	}
	// Channel 0 of the residual stream is a positive constant that no block
	// writes to. The output matrix uses it as a bias, which llama lacks, to
	// rule out every token that is not a letter.
	matrix := func(name string, cols, rows int, writesResidual bool) {
		v := random(cols*rows, 1/math.Sqrt(float64(cols)))
		if writesResidual {
			clear(v[:cols])
		}
		f.tensor(name, v, cols, rows)
	}

	embedding, output := random(d*vocab, 1), random(d*vocab, 1/math.Sqrt(float64(d)))
	for id, t := range tokens {
		embedding[id*d] = 4
		switch {
		case id == eosID && *eos:
			output[id*d] = 100
		case len(t) == 1 && t >= "a" && t <= "z":
			output[id*d] = 0
		default:
			output[id*d] = -100
		}
	}
	f.tensor("token_embd.weight", embedding, d, vocab)
	for i := 0; i < *layers; i++ {
		p := fmt.Sprintf("blk.%d.", i)
		norm(p + "attn_norm.weight")
		matrix(p+"attn_q.weight", d, d, false)
		matrix(p+"attn_k.weight", d, d, false)
		matrix(p+"attn_v.weight", d, d, false)
		matrix(p+"attn_output.weight", d, d, true)
		norm(p + "ffn_norm.weight")
		matrix(p+"ffn_gate.weight", d, *ff, false)
		matrix(p+"ffn_up.weight", d, *ff, false)
		matrix(p+"ffn_down.weight", *ff, d, true)
	}
	norm("output_norm.weight")
	f.tensor("output.weight", output, d, vocab)

	if err := os.WriteFile(*out, f.encode(), 0o644); err != nil {
		log.Fatal("tinygguf: ", err)
	}
}
