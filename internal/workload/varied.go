package workload

import (
	_ "embed"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"unsafe"

	"github.com/tarebench/tare/clients"
)

// variedVersion names the varied text in baselines, as textVersion does the repeated one.
const variedVersion = "1"

// The vocabulary has common words of four letters. Most tokenizers count them all alike, so
// that fresh text of so many words is the same work.
//
//go:embed vocabulary.txt
var vocabularyFile string

// wordBytes includes the space before a word.
const wordBytes = 5

var vocabulary = func() (words [][wordBytes]byte) {
	for word := range strings.FieldsSeq(vocabularyFile) {
		words = append(words, [wordBytes]byte([]byte(" "+word)))
	}
	return words
}()

// appendVaried appends words, each after a space. The same seeds give the same words.
func appendVaried(to []byte, words int, seed1, seed2 uint64) []byte {
	random, at := rand.NewPCG(seed1*odd, seed2*odd), len(to)
	to = slices.Grow(to, words*wordBytes)[:at+words*wordBytes]
	for ; at < len(to); at += wordBytes {
		word, _ := bits.Mul64(random.Uint64(), uint64(len(vocabulary)))
		*(*[wordBytes]byte)(to[at:]) = vocabulary[word]
	}
	return to
}

// odd spreads seeds that lie close together.
const odd = 0x9e3779b97f4a7c15

// seeded returns a generator whose first draws are unrelated to those of nearby seeds.
func seeded(seed1, seed2 uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed1*odd, seed2*odd))
}

// varied returns at least one word.
func varied(words int, seed1, seed2 uint64) string {
	words = max(words, 1)
	return asText(appendVaried(nil, words, seed1, seed2))
}

// asText takes over at least one word of appendVaried, without a copy.
func asText(words []byte) string { return unsafe.String(&words[1], len(words)-1) }

// freshVaried returns text that no cache has seen.
func freshVaried(words int) string { return varied(words, rand.Uint64(), rand.Uint64()) }

// variedSample returns varied text of the size that a scale was learnt from, or a few words if there is none.
func variedSample(s scale) string {
	const fewWords = 16
	if s.usual.Words == 0 {
		return Filler(fewWords)
	}
	return varied(s.usual.Words, 0, 0)
}

// learnVaried measures the scale of varied text, for prompts of about so many tokens.
func learnVaried(server Server, tokens int) (scale, error) {
	const fewest, most = 128, 1024
	sizer := Sizer{Count: func(words int) (int, error) { return server.Count(freshVaried(words)) }}
	usual, err := sizer.Near(min(max(tokens, fewest), most))
	if err != nil && sizer.counted() { // by its shorter prompts
		return sizer.scale, err
	} else if err != nil {
		return scale{}, err
	}
	return scale{sizer.shortest, usual}, nil
}

// plannedTokens is the leastTokens of a source whose requests have a PlannedInput.
func plannedTokens(rec *clients.Record, s scale) int {
	if !s.counted() {
		return 0
	}
	return rec.PlannedInput - s.template() // a system prompt may replace a part of that
}

// countWords takes a long run of text without a space, as in Chinese, for several words.
func countWords(text string) (n int) {
	const longWord = 8
	for word := range strings.FieldsSeq(text) {
		n += max(len(word)/longWord, 1)
	}
	return n
}
