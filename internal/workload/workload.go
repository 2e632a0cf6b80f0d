// Package workload says what a gate sends, and when.
package workload

import (
	"errors"
	"fmt"

	"github.com/tarebench/tare/clients/load"
)

// A Workload is the work of a gate, round after round.
type Workload interface {
	// Key holds every setting that changes the work. Its strings name golden files, so
	// they never change.
	Key() map[string]string

	// Requests returns how many a round has.
	Requests() int

	// Schedule returns the sessions of a round, from 1, and their load. Each call gives
	// fresh text.
	Schedule(round int) load.Schedule
}

// A Server is what a workload needs of one to size its prompts.
type Server struct {
	// Count sends one unmeasured prompt, and returns the server's count of its tokens, or 0
	// if it gives none.
	Count func(prompt string) (tokens int, err error)

	Label         string
	LargerContext string // how to give it one
}

// ShortAnswer is the length asked for, by default, where only the first token matters.
const ShortAnswer = 8

// countFiller counts built-in text of so many words.
func (s Server) countFiller(words int) (tokens int, err error) { return s.Count(Fresh(Filler(words))) }

// TemplateTokens returns the server's count of the shortest prompt, which is mostly what
// its chat template adds.
func (s Server) TemplateTokens() (int, error) { return s.countFiller(minWords) }

// checkRoom finds a server that cuts prompts in silence: there, more words after a text of
// so many tokens do not raise the count. One that refuses a long prompt needs no such check.
func (s Server) checkRoom(text string, tokens int) error {
	const extraWords = 24
	if tokens == 0 {
		return nil
	}
	longer, err := s.Count(Fresh(text + " " + Filler(extraWords)))
	if err != nil || longer == 0 || longer >= tokens+ShortAnswer {
		return nil // the measured requests will show any fault that lasts
	}
	if template, err := s.TemplateTokens(); err != nil || template >= tokens {
		return nil // its count does not follow the prompt at all
	}
	return fmt.Errorf("%w: it counts %d tokens in a prompt, and %d with %d more words", ErrTruncated, tokens, longer, extraWords)
}

// doesNotFit reports whether err says that a prompt is too long for the server's context.
func doesNotFit(err error) bool {
	var refusal interface{ TooLong() bool }
	return errors.Is(err, ErrTruncated) || errors.As(err, &refusal) && refusal.TooLong()
}

// isTruncated reports whether a server's count of a prompt is clearly under its known size.
func isTruncated(counted *int, tokens int) bool {
	return counted != nil && *counted > 0 && *counted < tokens-max(tokens/10, 16)
}

// A remedy says what to do about a prompt that was cut short.
type remedy struct {
	lengthSetting, largerContext string
	sizedByBaseline              bool
}

// truncated says that the server read less of a prompt than it has.
func (r remedy) truncated(counted, want int) error {
	err := r.explain(fmt.Errorf("%w: it counts %d prompt tokens, want %d", ErrTruncated, counted, want))
	if r.sizedByBaseline {
		return fmt.Errorf("%w; if its tokenizer has changed since the baseline instead, set reset", err)
	}
	return err
}

// explain adds the remedy to an error that is ErrTruncated.
func (r remedy) explain(err error) error {
	if errors.Is(err, ErrTruncated) {
		return fmt.Errorf("%w; its context is too small: %v", err, r)
	}
	return err
}

func (r remedy) String() string { return "lower " + r.lengthSetting + ", or " + r.largerContext }
