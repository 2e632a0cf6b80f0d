// Package workload says what a gate sends, and when.
package workload

import (
	"errors"
	"fmt"

	"github.com/tarebench/tare/baseline"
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

// A Probe sends one unmeasured prompt, and returns the server's count of its tokens,
// or 0 if it gives none.
type Probe func(prompt string) (tokens int, err error)

// ShortAnswer is the length asked for where only the first token matters.
const ShortAnswer = 8

// sizer returns a Sizer of the built-in text.
func (p Probe) sizer() *Sizer {
	return &Sizer{Count: func(words int) (int, error) { return p(Fresh(Filler(words))) }}
}

// isTruncated reports whether a server's count of a prompt is clearly under its known size.
func isTruncated(counted *int, size baseline.Prompt) bool {
	return counted != nil && *counted > 0 && *counted < size.Tokens-max(size.Tokens/10, 16)
}

// truncatedError says that the server read less of a prompt than it has.
func truncatedError(counted, want int, lengthSetting string, sizedByBaseline bool) error {
	err := explainTruncation(fmt.Errorf("%w: it counts %d prompt tokens, want %d", ErrTruncated, counted, want), lengthSetting)
	if sizedByBaseline {
		return fmt.Errorf("%w; if its tokenizer has changed since the baseline instead, set reset", err)
	}
	return err
}

// explainTruncation names the setting behind a prompt that was cut short.
func explainTruncation(err error, lengthSetting string) error {
	if errors.Is(err, ErrTruncated) {
		return fmt.Errorf("%w; its context is too small: lower %s, or start it with a larger context", err, lengthSetting)
	}
	return err
}
