package workload

import (
	"maps"
	"math"

	"github.com/tarebench/tare/baseline"
)

// The names in a golden file of the two prompts of a scale.
const (
	shortestSeries = "shortest"
	inputSeries    = "input"
)

// A scale turns words into a server's tokens, as a line through two counted prompts. With
// none, a word is a token.
type scale struct{ shortest, usual baseline.Prompt }

func scaleIn(sizes map[string]baseline.Prompt) scale {
	return scale{sizes[shortestSeries], sizes[inputSeries]}
}

// sizes returns the prompts that were measured, as a golden file holds them.
func (s scale) sizes() map[string]baseline.Prompt {
	sizes := map[string]baseline.Prompt{shortestSeries: s.shortest, inputSeries: s.usual}
	maps.DeleteFunc(sizes, func(_ string, p baseline.Prompt) bool { return p.Words == 0 })
	return sizes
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
