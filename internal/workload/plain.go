package workload

import (
	"cmp"
	"iter"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
)

// plainSource gives requests that are one prompt each, taken in turn. The user's own prompts get a
// fresh tag too, or a second run would measure the cache.
func plainSource(in setup) source {
	src := source{plain: true, lengthSetting: promptsLength, describe: func(key map[string]string) { delete(key, sessionsKey) }}
	src.sample = func(s scale) string { return Filler(cmp.Or(s.usual.Words, in.cfg.InputTokens)) }
	src.outlines = func(_ uint64, s scale) iter.Seq[outline] {
		texts := in.prompts
		if texts == nil {
			texts = []string{src.sample(s)}
		}
		return endless(func(int) int { return 1 }, func(session int) script {
			return single(clients.Request{Prompt: Fresh(texts[session%len(texts)]), MaxTokens: in.cfg.OutputTokens})
		})
	}
	if in.prompts == nil {
		src.lengthSetting = "serving.input_tokens"
		src.learn = func(server Server) (scale, error) { return learnFiller(server, in.cfg.InputTokens) }
		src.leastTokens = func(_ *clients.Record, s scale) int { return s.usual.Tokens }
	}
	return src
}

// learnFiller finds the one size of built-in text that a run sends. If it fails before the server has counted any, a word stands for a token.
func learnFiller(server Server, tokens int) (scale, error) {
	sizer := Sizer{Count: server.countFiller}
	size, err := sizer.Near(tokens)
	if err != nil && sizer.counted() {
		size = baseline.Prompt{Words: sizer.guess(tokens)}
	} else if err != nil {
		size = baseline.Prompt{Words: tokens}
	}
	return scale{usual: size}, err
}
