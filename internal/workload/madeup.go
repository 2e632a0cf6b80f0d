package workload

import (
	"fmt"
	"iter"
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
	if m.texts == nil {
		src.leastTokens = plannedTokens
	}
	if m.texts == nil || cfg.PrefixTokens > 0 {
		src.learn = func(server Server) (scale, error) { return learnVaried(server, m.input.Mean()+cfg.PrefixTokens) }
	}
	return src
}

func (m *madeUp) outlines(tag uint64, s scale) iter.Seq[outline] {
	turns := func(session int) int { return m.turns.Draw(drawsOf(m.cfg, session, drawsTurns)) }
	return endless(turns, func(session int) script { return m.script(session, tag, s) })
}

func (m *madeUp) script(session int, tag uint64, s scale) script {
	random, pauses, turn := drawsOf(m.cfg, session, drawsLengths), drawsOf(m.cfg, session, drawsPauses), 0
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
		tokens, answerTokens := m.input.Draw(random), m.output.Draw(random)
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
		return "serving.input_lengths"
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
	if m.cfg.Turns > 1 {
		key["turns"] = strconv.Itoa(m.cfg.Turns)
	}
}

func (m *madeUp) remarks() (remarks remark.List) {
	if hasPauses(m.cfg) && !hasTurns(m.cfg) && m.cfg.Rate > 0 {
		remarks.Warnf("the pause after an answer has no effect, since under a rate a session ends with its last turn, and serving.turns is 1")
	}
	return remarks
}
