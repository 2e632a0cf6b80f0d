package workload

import (
	_ "embed"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/tarebench/tare/baseline"
)

// variedVersion names the varied text in baselines, as textVersion does the repeated one.
const variedVersion = "1"

// The vocabulary has common words of four letters. Most tokenizers count them all alike, so
// that fresh text of so many words is the same work.
//
//go:embed vocabulary.txt
var vocabularyFile string

var vocabulary = strings.Fields(vocabularyFile)

// appendVaried appends words, each after a space. The same seeds give the same words.
func appendVaried(to []byte, words int, seed1, seed2 uint64) []byte {
	random := seeded(seed1, seed2)
	for range words {
		to = append(append(to, ' '), vocabulary[random.IntN(len(vocabulary))]...)
	}
	return to
}

// seeded returns a generator whose first draws are unrelated to those of nearby seeds.
func seeded(seed1, seed2 uint64) *rand.Rand {
	const odd = 0x9e3779b97f4a7c15
	return rand.New(rand.NewPCG(seed1*odd, seed2*odd))
}

// varied returns at least one word.
func varied(words int, seed1, seed2 uint64) string {
	words = max(words, 1)
	return string(appendVaried(make([]byte, 0, 5*words), words, seed1, seed2)[1:])
}

// freshVaried returns text that no cache has seen.
func freshVaried(words int) string { return varied(words, rand.Uint64(), rand.Uint64()) }

// shortestSeries is the name in a golden file of the shortest prompt that a scale was learnt from.
const shortestSeries = "shortest"

// A scale turns words into a server's tokens, as a line through two counted prompts. With
// none, a word is a token.
type scale struct{ shortest, usual baseline.Prompt }

func scaleIn(sizes map[string]baseline.Prompt) scale {
	return scale{sizes[shortestSeries], sizes[inputSeries]}
}

func (s scale) sizes() map[string]baseline.Prompt {
	return map[string]baseline.Prompt{shortestSeries: s.shortest, inputSeries: s.usual}
}

// counted reports whether the server's counts follow the length of a prompt.
func (s scale) counted() bool {
	return s.shortest.Tokens > 0 && s.usual.Tokens > s.shortest.Tokens && s.usual.Words > s.shortest.Words
}

func (s scale) perWord() float64 {
	if !s.counted() {
		return 1
	}
	return float64(s.usual.Tokens-s.shortest.Tokens) / float64(s.usual.Words-s.shortest.Words)
}

// template returns the tokens that the server adds to a prompt.
func (s scale) template() int {
	if !s.counted() {
		return 0
	}
	return max(s.shortest.Tokens-s.tokens(s.shortest.Words), 0)
}

func (s scale) tokens(words int) int { return int(math.Round(float64(words) * s.perWord())) }
func (s scale) words(tokens int) int { return int(math.Round(float64(tokens) / s.perWord())) }

// learnVaried measures the scale of varied text, for prompts of about so many tokens.
func learnVaried(server Server, tokens int) (scale, error) {
	const fewest, most = 128, 1024
	sizer := Sizer{Count: func(words int) (int, error) { return server.Count(freshVaried(words)) }}
	usual, err := sizer.Near(min(max(tokens, fewest), most))
	return scale{sizer.least, usual}, err
}

// countWords takes a long run of text without a space, as in Chinese, for several words.
func countWords(text string) (n int) {
	const longWord = 8
	for word := range strings.FieldsSeq(text) {
		n += max(len(word)/longWord, 1)
	}
	return n
}
