package gates

import (
	"context"
	"errors"
	"fmt"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/progress"
	"github.com/tarebench/tare/internal/prompt"
)

// shortAnswer is the length asked for where only the first token matters.
const shortAnswer = 8

// plan returns a plan of n requests with the settings that every gate shares.
func plan(cfg Config, n int, request func(i int) clients.Request) load.Plan {
	return load.Plan{Requests: n, Request: request, Timeout: cfg.RequestTimeout, PortableClock: !clock.Named(cfg.Clock).Tuned()}
}

// A refusedError is an unmeasured request that failed.
type refusedError struct {
	rec  clients.Record
	hint string
}

func (e *refusedError) Error() string { return "a warm-up request failed: " + e.rec.Error + e.hint }

// warmUp sends one unmeasured prompt, and returns the server's count of its tokens or 0.
func (s *server) warmUp(ctx context.Context, text, lengthSetting string) (tokens int, err error) {
	progress.Begin(ctx, "warming up", 0)
	records := load.Run(ctx, s, plan(s.cfg, 1, func(int) clients.Request {
		return clients.Request{Prompt: prompt.Fresh(text), MaxTokens: shortAnswer}
	}))
	if err := context.Cause(ctx); err != nil {
		return 0, err
	}
	rec := records[0]
	if !rec.OK() && rec.Cause != clients.CauseNoOutput { // the measured requests will show whether that is the rule
		return 0, &refusedError{rec, requestHint(&rec, lengthSetting)}
	}
	if rec.Usage.Prompt != nil {
		tokens = *rec.Usage.Prompt
	}
	return tokens, nil
}

// cutShort reports whether a server's count of a prompt is clearly under its known size.
func cutShort(counted *int, size baseline.Prompt) bool {
	return counted != nil && *counted > 0 && *counted < size.Tokens-max(size.Tokens/10, 16)
}

func cutError(counted, want int, lengthSetting string, sizedBefore bool) error {
	err := explainCut(fmt.Errorf("%w: it counts %d prompt tokens, want %d", prompt.ErrCutShort, counted, want), lengthSetting)
	if sizedBefore {
		return fmt.Errorf("%w; if its tokenizer has changed since the baseline instead, set reset", err)
	}
	return err
}

// explainCut names the setting behind a prompt that was cut short.
func explainCut(err error, lengthSetting string) error {
	if errors.Is(err, prompt.ErrCutShort) {
		return fmt.Errorf("%w; its context is too small: lower %s, or start it with a larger context", err, lengthSetting)
	}
	return err
}
