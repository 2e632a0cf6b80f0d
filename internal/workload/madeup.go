package workload

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/lengths"
	"github.com/tarebench/tare/internal/remark"
)

// madeUp is the traffic that the settings describe.
type madeUp struct {
	cfg           config.Serving
	input, output lengths.Distribution
	turns, pauses lengths.Distribution
	texts         []string // the user's own, taken in turn; nil for varied text
}

func madeUpSource(in setup) source {
	cfg := in.cfg
	m := &madeUp{cfg, inputLengths(cfg), outputLengths(cfg), sessionTurns(cfg), thinkTimes(cfg), in.prompts}
	src := source{outlines: m.outlines, describe: m.describe, lengthSetting: m.lengthSetting(), remarks: m.remarks, setsAnswers: cfg.OutputLengths != ""}
	src.sharesText = hasTurns(cfg) || cfg.PrefixTokens > 0
	if m.texts == nil {
		src.leastTokens = plannedTokens
	}
	if m.texts == nil || cfg.PrefixTokens > 0 {
		src.learn = func(server Server) (scale, error) {
			return learnVaried(server, min(m.input.Mean()+cfg.PrefixTokens, cmp.Or(cfg.MaxInputTokens, lengths.Most)))
		}
	}
	return src
}

func (m *madeUp) outlines(tag uint64, s scale) iter.Seq[outline] {
	turns := func(session int) int {
		n, _ := m.turnsOf(session)
		return n
	}
	return endless(turns, func(session int) script { return m.script(session, tag, s) })
}

// A turnLengths draws the lengths of a session's turns, and keeps each prompt within serving.max_input_tokens.
type turnLengths struct {
	*madeUp
	random  *rand.Rand
	history int // tokens
	capped  int // draws
}

func (m *madeUp) lengthsOf(session int) *turnLengths {
	return &turnLengths{madeUp: m, random: drawsOf(m.cfg, session, drawsLengths), history: m.cfg.PrefixTokens}
}

// next returns under 1 token for a turn that has no room.
func (l *turnLengths) next() (tokens, answerTokens int) {
	tokens, answerTokens = l.input.Draw(l.random), l.output.Draw(l.random)
	if room := l.cfg.MaxInputTokens - l.history; l.cfg.MaxInputTokens > 0 && tokens > room {
		tokens = room
		l.capped++
	}
	l.history += tokens + answerTokens
	return tokens, answerTokens
}

// turnsOf ends a session before a turn that has no room. It also returns how many turns are shortened or left out.
func (m *madeUp) turnsOf(session int) (turns, capped int) {
	drawn := m.turns.Draw(drawsOf(m.cfg, session, drawsTurns))
	if m.cfg.MaxInputTokens == 0 {
		return drawn, 0
	}
	lengths := m.lengthsOf(session)
	for ; turns < drawn; turns++ {
		if tokens, _ := lengths.next(); tokens < 1 {
			return turns, lengths.capped + drawn - turns - 1
		}
	}
	return turns, lengths.capped
}

func (m *madeUp) script(session int, tag uint64, s scale) script {
	lengths, pauses, turn := m.lengthsOf(session), drawsOf(m.cfg, session, drawsPauses), 0
	var c conversation
	if m.cfg.PrefixTokens > 0 {
		// The first sessions take each in turn, so that all are used. After that a router must not find a pattern.
		prefix := session
		if drawn := seeded(uint64(session), uint64(m.cfg.Seed)).IntN(m.cfg.Prefixes); session >= m.cfg.Prefixes {
			prefix = drawn
		}
		c.addSystem(varied(s.words(m.cfg.PrefixTokens), tag, uint64(prefix)), m.cfg.PrefixTokens)
	}
	return func(prev *clients.Record) (clients.Request, time.Duration) {
		tokens, answerTokens := lengths.next()
		var text string
		switch {
		case m.texts != nil:
			text = Fresh(m.texts[(session*m.turns.Mean()+turn)%len(m.texts)])
			tokens = countWords(text)
		case turn == 0:
			text = freshVaried(s.words(tokens - s.template()))
		default:
			text = freshVaried(s.words(tokens))
		}
		turn++
		return c.say(prev, text, tokens, answerTokens), m.pauses.DrawTime(pauses)
	}
}

func (m *madeUp) lengthSetting() string {
	switch {
	case m.texts != nil:
		return promptsLength
	case hasTurns(m.cfg) || m.cfg.PrefixTokens > 0:
		return "serving.turns, serving.prefix_tokens or the lengths of the turns"
	case m.cfg.InputLengths != "":
		return "serving.input_lengths, which serving.max_input_tokens can cap"
	}
	return "serving.input_tokens"
}

func (m *madeUp) describe(key map[string]string) {
	switch {
	case m.texts != nil:
	case m.cfg.InputLengths != "":
		key["input"] = fmt.Sprintf("varied %s, %v", variedVersion, m.input)
	default:
		key["input"] = fmt.Sprintf("varied %s, %d tokens", variedVersion, m.cfg.InputTokens)
	}
	if m.cfg.PrefixTokens > 0 {
		key["prefix"] = fmt.Sprintf("%d of %d tokens", m.cfg.Prefixes, m.cfg.PrefixTokens)
	}
	if m.cfg.MaxInputTokens > 0 {
		key["max_input_tokens"] = strconv.Itoa(m.cfg.MaxInputTokens)
	}
	if m.cfg.Turns > 1 {
		key["turns"] = strconv.Itoa(m.cfg.Turns)
	}
}

func (m *madeUp) remarks() (remarks remark.List) {
	if bound := m.cfg.MaxInputTokens; bound > 0 {
		const sample = 1000
		sessions, requests, capped := 0, 0, 0
		for ; requests < cmp.Or(min(Bound(m.cfg), sample), sample); sessions++ {
			turns, n := m.turnsOf(sessions)
			requests, capped = requests+turns, capped+n
		}
		remarks.Notef("serving.max_input_tokens caps the prompts at %d tokens: it shortens or leaves out %d in the first %d sessions", bound, capped, sessions)
	}
	if hasPauses(m.cfg) && !hasTurns(m.cfg) && m.cfg.Rate > 0 {
		remarks.Warnf("the pause after an answer has no effect, since under a rate a session ends with its last turn, and serving.turns is 1")
	}
	return remarks
}
