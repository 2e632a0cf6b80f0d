package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"sync"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/lengths"
	"github.com/tarebench/tare/internal/remark"
)

const requestsSetting = "serving.requests_file"

func init() {
	register(kind{setting: requestsSetting, isSet: func(s config.Serving) bool { return s.RequestsFile != "" }, open: openRecorded, ends: true})
}

// recorded replays a requests file.
type recorded struct {
	cfg    config.Serving
	file   *requestsFile
	digest string // of the part that was known to be needed at first
	output lengths.Distribution
	pauses lengths.Distribution
	limits bool // a body with no limit of its own gets one from output

	mu       sync.Mutex
	filtered int // sessions that have been held to serving.max_input_tokens
	tooLong  int // requests left out of them
}

func openRecorded(ctx context.Context, in setup) (source, error) {
	cfg := in.cfg
	file, err := openRequests(ctx, cfg, in.pathway)
	if err != nil {
		return source{}, fmt.Errorf("%s: %w", requestsSetting, err)
	}
	r := &recorded{
		cfg: cfg, file: file, digest: file.digest(), output: outputLengths(cfg), pauses: thinkTimes(cfg),
		limits: cfg.OutputLengths != "" || cfg.OutputTokensSet || cfg.OutputTokens != defaults.OutputTokens,
	}
	switch {
	case file.timed && (cfg.Rate > 0 || cfg.Rampup > 0):
		err = errors.New("serving.requests_file has times of its own, which serving.trace_speed scales: unset serving.rate and serving.rampup_s")
	case !file.timed && cfg.TraceSpeed != 1:
		err = errors.New("serving.trace_speed has no effect, since the entries of serving.requests_file have no timestamp")
	}
	if err != nil {
		file.close()
		return source{}, err
	}
	src := source{
		outlines: r.outlines, describe: r.describe, remarks: r.remarks, close: file.close, lengthSetting: "serving.max_input_tokens",
		timed: file.timed, endsEarly: file.timed && file.read.endsEarly(), setsAnswers: cfg.OutputLengths != "",
	}
	if cfg.MaxInputTokens > 0 {
		src.learn = r.learn
	}
	return src, nil
}

// A step is one request of a session: an entry's body, or one turn of its conversation.
type step struct {
	*spooled
	turn, answerTokens int
}

func (r *recorded) outlines(tag uint64, s scale) iter.Seq[outline] {
	return func(yield func(outline) bool) {
		for i, session := 0, 0; ; i++ {
			entries := r.file.session(i)
			if entries == nil {
				return
			}
			steps := r.steps(i, entries, s)
			if steps == nil {
				continue
			}
			o := outline{session: session, turns: len(steps), open: func() script { return r.script(i, steps, tagText(tag)) }}
			o.at = r.dueAt(steps[0])
			if !yield(o) {
				return
			}
			session++
		}
	}
}

func (r *recorded) dueAt(s step) time.Duration {
	if !r.file.timed {
		return 0
	}
	return r.file.read.scaled(s.at)
}

// steps returns the requests of session i. A conversation ends before a turn that is too long.
func (r *recorded) steps(i int, entries []spooled, s scale) (steps []step) {
	random, tooLong := drawsOf(r.cfg, i, drawsLengths), 0
	for k := range entries {
		e, tokens := &entries[k], s.template()
		if !e.isBody() {
			tokens += s.tokens(int(e.texts[0].words))
		}
		for turn, text := range e.texts[len(e.texts)-e.turns():] {
			tokens += s.tokens(int(text.words))
			if r.cfg.MaxInputTokens > 0 && tokens > r.cfg.MaxInputTokens {
				tooLong += e.turns() - turn
				break
			}
			answerTokens := cmp.Or(e.maxTokens, r.output.Draw(random))
			steps = append(steps, step{e, turn, answerTokens})
			tokens += answerTokens
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if i == r.filtered { // each counts once, however often it is played
		r.filtered++
		r.tooLong += tooLong
	}
	return steps
}

// script makes a later entry with a time due then, or after the answer before it if that is later.
func (r *recorded) script(session int, steps []step, tag string) script {
	pauses := drawsOf(r.cfg, session, drawsPauses)
	var c conversation
	var texts []string
	var start clients.Stamp // of the schedule
	sent := 0
	return func(prev *clients.Record) (req clients.Request, think time.Duration) {
		s := steps[sent]
		sent++
		if sent == 2 {
			start = prev.Ready.Add(-r.dueAt(steps[0]))
		}
		think = r.pauses.DrawTime(pauses)
		if s.turn == 0 {
			var err error
			if texts, err = r.file.texts(s.spooled); err != nil {
				return clients.Request{Body: err.Error()}, 0 // it fails, as no JSON
			}
			if r.file.timed && prev != nil {
				think = max(think, start.Add(r.dueAt(s)).Sub(prev.Ended))
			}
		}
		if s.isBody() {
			return r.body(s, texts[0], tag), think
		}
		text := texts[1+s.turn]
		if s.turn == 0 {
			c = conversation{}
			if texts[0] == "" {
				text = tag + text
			} else {
				c.addSystem(tag+texts[0], int(s.texts[0].words))
			}
		}
		return c.say(prev, text, int(s.texts[1+s.turn].words), s.answerTokens), think
	}
}

func (r *recorded) body(s step, body, tag string) clients.Request {
	pathway := r.file.pathway
	req := clients.Request{Body: withTag(withInputIn(body, pathway.InputMember), tag, pathway)}
	req.PlannedInput = int(s.texts[0].words)
	switch {
	case !pathway.MakesTokens:
	case s.exact:
		req.Body = withExactLength(req.Body)
		req.MaxTokens, req.PlannedOutput = s.maxTokens, s.maxTokens
	case r.limits && !s.hasLimit:
		req.MaxTokens = s.answerTokens
	}
	return req
}

// learn counts a sample of the file's own text, for the bound on lengths.
func (r *recorded) learn(server Server) (scale, error) {
	var sizes [2]baseline.Prompt
	for i, text := range []string{Fresh(Filler(minWords)), Fresh(r.file.sample)} {
		tokens, err := server.Count(text)
		if err != nil {
			return scale{}, err
		}
		sizes[i] = baseline.Prompt{Words: countWords(text), Tokens: tokens}
	}
	return scale{shortest: sizes[0], usual: sizes[1]}, nil
}

func (r *recorded) describe(key map[string]string) {
	key["input"] = "requests " + r.digest
	if r.limits {
		key["limit"] = "on every body"
	}
	if r.cfg.MaxInputTokens > 0 {
		key["max_input_tokens"] = strconv.Itoa(r.cfg.MaxInputTokens)
	}
}

func (r *recorded) remarks() remark.List {
	f := r.file
	remarks := f.read.remarks("whole requests")
	if r.tooLong > 0 {
		remarks.Warnf("%s has entries that are skipped: requests over serving.max_input_tokens, by an estimate (%d)", requestsSetting, r.tooLong)
	}
	if f.read.unreplayed != nil {
		remarks.Warnf("%s has these, which are not replayed: %v", requestsSetting, f.read.unreplayed)
	}
	if f.bad > 0 {
		remarks.Warnf("%s has %d bad entries past its opening, which are skipped, such as: %v", requestsSetting, f.bad, f.firstBad)
	}
	if n := f.read.unlimited; n > 0 && !r.limits && f.pathway.MakesTokens {
		remarks.Notef("%d bodies of %s have no length limit, and are sent with none: set serving.output_tokens to give them one", n, requestsSetting)
	}
	if n := f.read.withPrompt; n > 0 && f.pathway.MakesTokens && f.pathway.InputMember != "prompt" {
		remarks.Notef("%d bodies of %s have a prompt, which is sent as a user's message: set serving.pathway to completions to send it as it is", n, requestsSetting)
	}
	return remarks
}
