package workload

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"
	"sync"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/dataset"
	"github.com/tarebench/tare/internal/lengths"
	"github.com/tarebench/tare/internal/settings"
)

const requestsSetting = "serving.requests_file"

func init() {
	register(kind{setting: requestsSetting, isSet: func(s config.Serving) bool { return s.RequestsFile != "" }, open: openRecorded, ends: true})
}

// recorded replays a requests file.
type recorded struct {
	cfg     config.Serving
	file    *requestsFile
	digest  string // of the part that was known to be needed at first
	renews  bool   // that part is sent with more changes than a tag at its very start
	output  lengths.Distribution
	pauses  lengths.Distribution
	usualID int  // of that part
	limits  bool // a body with no limit of its own gets one from output

	mu       sync.Mutex
	filtered int // sessions that have been held to serving.max_input_tokens
	tooLong  int // requests left out of them
}

func openRecorded(ctx context.Context, in setup) (source, error) {
	cfg := in.cfg
	file, err := openRequests(ctx, in)
	if err != nil {
		return source{}, fmt.Errorf("%s: %w", requestsSetting, err)
	}
	r := &recorded{
		cfg: cfg, file: file, digest: file.digest(), renews: (file.read.renewed > 0 || file.read.Members[dataset.Stray] != nil) && !in.asBefore, output: outputLengths(cfg), pauses: thinkTimes(cfg),
		usualID: cmp.Or(file.usualID, leastUsualID),
		limits:  cfg.OutputLengths != "" || cfg.OutputTokensSet || cfg.OutputTokens != defaults.OutputTokens,
	}
	if err := file.read.checkLoad(); err != nil {
		file.close()
		return source{}, err
	}
	src := source{
		outlines: r.outlines, describe: r.describe, remarks: r.remarks, close: file.close, lengthSetting: "serving.max_input_tokens",
		timed: file.read.timed, endsEarly: file.read.endsEarly(), sharesText: true, ownBodies: true, setsAnswers: cfg.OutputLengths != "",
	}
	if settings.HasRecordedModels(cfg) {
		src.models = file.read.models.Names()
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
		fresh := &renewal{tag: tag, pathway: r.file.pathway, usualID: r.usualID, textOnly: r.file.read.AsBefore, media: &r.file.media}
		for i, session := 0, 0; ; i++ {
			entries := r.file.session(i)
			if entries == nil {
				return
			}
			steps := r.steps(i, entries, s)
			if steps == nil {
				continue
			}
			o := outline{session: session, turns: len(steps), open: func() script { return r.script(i, steps, fresh) }}
			o.at = r.dueAt(steps[0])
			if !yield(o) {
				return
			}
			session++
		}
	}
}

func (r *recorded) dueAt(s step) time.Duration {
	if !r.file.read.timed {
		return 0
	}
	return r.file.read.scaled(s.at)
}

// steps returns the requests of session i. A conversation ends before a turn that is too long.
func (r *recorded) steps(i int, entries []spooled, s scale) (steps []step) {
	random, tooLong := drawsOf(r.cfg, i, drawsLengths), 0
	for k := range entries {
		e := &entries[k]
		tokens := s.template() + int(e.ids)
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
func (r *recorded) script(session int, steps []step, fresh *renewal) script {
	pauses, tag := drawsOf(r.cfg, session, drawsPauses), tagText(fresh.tag)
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
			think = max(think, r.file.read.paused(s.delay))
			if r.file.read.timed && prev != nil {
				think = max(think, start.Add(r.dueAt(s)).Sub(prev.Ended))
			}
		}
		if s.isBody() {
			return r.body(s, texts[0], fresh), think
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
		req = c.say(prev, text, int(s.texts[1+s.turn].words), s.answerTokens)
		req.Model = s.model
		return req, think
	}
}

func (r *recorded) body(s step, body string, fresh *renewal) clients.Request {
	pathway := r.file.pathway
	req := clients.Request{Body: fresh.renew(withInputIn(body, pathway.InputMember), s.hasMedia), Model: s.model}
	req.PlannedInput = int(s.texts[0].words)
	switch {
	case !pathway.MakesTokens:
	case s.exact:
		if pathway.TakesIgnoreEOS {
			req.Body = withExactLength(req.Body)
		}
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
	if r.renews {
		key["renewal"] = "2"
	}
	if r.limits {
		key["limit"] = "on every body"
	}
	if r.cfg.MaxInputTokens > 0 {
		key["max_input_tokens"] = strconv.Itoa(r.cfg.MaxInputTokens)
	}
}
