package gates

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/progress"
	"github.com/tarebench/tare/internal/prompt"
)

// A shot is one request of a latency gate.
type shot struct {
	round   int // from 1
	length  int
	repeat  int
	side    int  // index of the server: 0 for the candidate, 1 for the reference
	priming bool // it fills the cache for the shot after it, and is not measured
	rec     clients.Record
}

// layOut returns the shots of one round. The lengths take turns, so that a spell of
// noise does not fall on one, and the sides of a pair come in random order.
func (run *latencyRun) layOut() (shots []shot) {
	for repeat := range run.repeats {
		for _, length := range run.lengths {
			for _, side := range rand.Perm(len(run.servers)) {
				s := shot{round: run.rounds, length: length, repeat: repeat, side: side}
				if run.Warm {
					priming := s
					priming.priming = true
					shots = append(shots, priming)
				}
				shots = append(shots, s)
			}
		}
	}
	return shots
}

// A switchboard sends each request to the server that its id says.
type switchboard func(id int) *server

func (s switchboard) Prepare(req clients.Request) clients.Call { return s(req.ID).Prepare(req) }

// takeRound sends one round, a request at a time. It stops at the first that
// spoils the run, and keeps what was measured.
func (run *latencyRun) takeRound(ctx context.Context) error {
	run.rounds++
	shots, firstID := run.layOut(), len(run.shots)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	// Every sample has a new tag, a warm one too. Its priming request is then
	// cold, and shows what the cache saves.
	var text string
	p := plan(run.cfg, len(shots), func(i int) clients.Request {
		if s := shots[i]; s.priming || !run.Warm {
			text = prompt.Fresh(run.texts[s.length])
		}
		return clients.Request{ID: firstID + i, Prompt: text, MaxTokens: shortAnswer}
	})
	step := progress.Begin(ctx, fmt.Sprintf("round %d", run.rounds), len(shots))
	p.Finished = func(rec *clients.Record) {
		step.Done()
		if err := run.spoils(shots[rec.ID-firstID], rec); err != nil {
			stop(err)
		}
	}
	records := load.Run(ctx, switchboard(func(id int) *server { return run.servers[shots[id-firstID].side] }), p)
	for i, rec := range records {
		shots[i].rec = rec
	}
	run.shots = append(run.shots, shots[:len(records)]...)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return run.enoughSamples()
}

// spoils returns why a request ends the run, if it does. An answer without output
// does not: it is only no sample.
func (run *latencyRun) spoils(s shot, rec *clients.Record) error {
	what := "a request"
	if s.priming {
		what = "a priming request"
	}
	where := fmt.Sprintf("at %d tokens, on %s", s.length, run.servers[s.side].label)
	counted, size := rec.Usage.Prompt, run.sizes[metricName(s.length)]
	switch {
	case !rec.OK() && (s.priming || rec.Cause != clients.CauseNoOutput):
		return fmt.Errorf("%s: %s failed: %s%s", where, what, rec.Error, requestHint(rec, run.lengthSetting))
	case run.Kind == report.Long && counted == nil:
		return fmt.Errorf("%s: the server states no usage.prompt_tokens, so nothing shows that it read the whole prompt", where)
	case run.Kind == report.Long && *counted < s.length && run.cfg.Long.PromptFile != "":
		return fmt.Errorf("%s: the server counts %d prompt tokens, fewer than long.min_prompt_tokens: "+
			"long.prompt_file is too short, or the server cuts the prompt short to fit its context", where, *counted)
	case run.Kind == report.Long && *counted < s.length,
		// The prompt was sized on the candidate, and another model may count it otherwise.
		run.servers[s.side].model == run.servers[0].model && cutShort(counted, size):
		return fmt.Errorf("%s: %w", where, cutError(*counted, max(s.length, size.Tokens), run.lengthSetting, run.sizedBefore))
	}
	return nil
}

// enoughSamples fails the last round unless three quarters of the requests of each
// length and side gave a sample.
func (run *latencyRun) enoughSamples() error {
	for _, length := range run.lengths {
		for side, s := range run.servers {
			rounds := run.samples(length, side)
			if got := len(rounds[len(rounds)-1]); 4*got < 3*run.repeats {
				return fmt.Errorf("at %d tokens, on %s: only %d of %d requests in round %d gave a token, and a round needs three quarters: the rest had no generated output",
					length, s.label, got, run.repeats, run.rounds)
			}
		}
	}
	return nil
}
