package workload

import (
	"errors"
	"fmt"
	"math"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
)

// minWords is the tag and one word.
const minWords = 2

// A Counter sends a prompt of so many words, and returns the server's count of
// its tokens, or 0 if the server gives none.
type Counter func(words int) (tokens int, err error)

// ErrTruncated means that a longer prompt did not raise the server's count.
var ErrTruncated = abort.With(report.AbortServerFailed, errors.New("the server cuts the prompt short"))

// A Sizer learns the scale of a server, and finds the size of a prompt by it.
type Sizer struct {
	Count Counter
	scale // whose usual prompt is the latest that was measured
}

// learn sends small prompts, so that the first guess at a long one does not overflow
// a context that the right length would fit. What a short length taught is too
// rough for a long one, which learns again.
func (s *Sizer) learn(tokens, cycles int) (err error) {
	const maxTokensPerWord = 8
	if s.shortest.Words == 0 {
		s.shortest, err = s.measure(minWords)
	}
	words := min(max(tokens/maxTokensPerWord, 1), cycles*len(filler))
	if words > len(filler) {
		words -= words % len(filler) // whole repeats of the text give its exact rate
	}
	if err == nil && s.shortest.Tokens > 0 && s.usual.Words < minWords+words {
		s.usual, err = s.measure(minWords + words)
	}
	return err
}

func (s *Sizer) measure(words int) (baseline.Prompt, error) {
	tokens, err := s.Count(words)
	return baseline.Prompt{Words: words, Tokens: tokens}, err
}

func (s *Sizer) guess(tokens int) int {
	return max(s.usual.Words+int(math.Round(float64(tokens-s.usual.Tokens)/s.perWord())), minWords)
}

// Near returns the size that the server counts as nearest to tokens, having sent
// it once. If the server does not count, a word stands for a token.
func (s *Sizer) Near(tokens int) (baseline.Prompt, error) {
	if err := s.learn(tokens, 1); err != nil {
		return baseline.Prompt{}, err
	}
	if !s.counted() {
		_, err := s.Count(tokens)
		return baseline.Prompt{Words: tokens}, err
	}
	const tries = 4
	for try := 1; ; try++ {
		got, err := s.measure(s.guess(tokens))
		if err != nil {
			return got, err
		}
		miss := float64(tokens - got.Tokens)
		near := math.Abs(miss) <= max(float64(tokens)/200, s.perWord()) || got.Words == minWords
		grew := got.Words <= s.usual.Words || got.Tokens > s.usual.Tokens
		if !near && miss > float64(tokens)/10 && (!grew || try == tries) {
			return got, fmt.Errorf("%w: it counts %d tokens where %d were meant", ErrTruncated, got.Tokens, tokens)
		}
		if near || try == tries {
			return got, nil
		}
		if got.Tokens > s.shortest.Tokens {
			s.usual = got
		}
	}
}

// AtLeast returns a size that the server will count as tokens or a few more. It
// sends only short prompts, since a long one can take a minute.
func (s *Sizer) AtLeast(tokens int) (baseline.Prompt, error) {
	if err := s.learn(tokens, 8); err != nil {
		return baseline.Prompt{}, err
	}
	if !s.counted() {
		return baseline.Prompt{Words: tokens}, nil
	}
	// The margin covers a part of the text that is thinner than the whole, and the
	// rounding of the two counts, carried out to this length.
	words := s.guess(tokens)
	rounding := float64(words) / float64(s.usual.Tokens-s.shortest.Tokens)
	return baseline.Prompt{Words: words + len(filler)/8 + int(math.Ceil(rounding))}, nil
}
