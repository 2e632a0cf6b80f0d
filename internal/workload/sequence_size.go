package workload

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
)

const (
	longQuestion    = "\n\nWhat is this text about?"
	longWarmUpWords = 64
)

// WarmUp settles the text of each length, and warms up the servers, of which the first is
// the candidate. Sizes that a baseline holds are kept, so that the work stays the same.
//
// A default length that does not fit a server's context is left out, and stays out for as
// long as the baseline lasts.
func (w *Sequence) WarmUp(servers []Server, stored map[string]baseline.Prompt) (remarks remark.List, err error) {
	w.remedy = remedy{w.LengthSetting(), servers[0].LargerContext, len(stored) > 0}
	sizer := &Sizer{Count: servers[0].countFiller}
	byDefault := !w.Check.Long && slices.Equal(w.asked, settings.Defaults[settings.Gates]().TTFT.PromptLengths)
	for i, length := range w.asked {
		_, known := stored[baseline.TTFTSeries(length)]
		optional := byDefault && i > 0 && !known
		if optional && len(stored) > 0 {
			w.Lengths = w.asked[:i]
			remarks.Notef("%s left out, as in the baseline, whose server had too small a context; to gate it, %s, and set reset",
				lengthsAre(w.asked[i:]), w.remedy.largerContext)
			break
		}
		err := w.warmUpLength(length, sizer, servers, stored)
		if optional && doesNotFit(err) {
			w.Lengths = w.asked[:i]
			delete(w.Sizes, baseline.TTFTSeries(length))
			remarks.Notef("%s left out, since the server's context has no room for such a prompt and its answer; to gate it, %s",
				lengthsAre(w.asked[i:]), w.remedy.largerContext)
			break
		}
		if err != nil {
			return remarks, w.remedy.explain(fmt.Errorf("at %d tokens: %w", length, err))
		}
	}
	return remarks, nil
}

// WarmUpAgain warms up servers that have started since WarmUp settled the texts.
func (w *Sequence) WarmUpAgain(servers []Server) error {
	for _, length := range w.Lengths {
		if err := w.warmUpLength(length, nil, servers, w.Sizes); err != nil {
			return fmt.Errorf("at %d tokens: %w", length, err)
		}
	}
	return nil
}

func lengthsAre(lengths []int) string {
	if len(lengths) == 1 {
		return fmt.Sprintf("the default length %d is", lengths[0])
	}
	return fmt.Sprintf("the %d default lengths from %d up are", len(lengths), lengths[0])
}

func (w *Sequence) warmUpLength(length int, sizer *Sizer, servers []Server, stored map[string]baseline.Prompt) (err error) {
	size, known := stored[baseline.TTFTSeries(length)]
	sizedNow := false // by sending this very prompt to the candidate
	switch {
	case known:
	case w.own != "":
		size.Words = len(strings.Fields(w.own))
	case !w.cfg.Warmup:
		size.Words = length
	case w.Check.Long:
		size, err = sizer.AtLeast(length)
	default:
		size, err = sizer.Near(length)
		sizedNow = true
	}
	w.Sizes[baseline.TTFTSeries(length)] = size
	w.texts[length] = w.text(size)
	if err != nil || !w.cfg.Warmup {
		return err
	}
	words := size.Words
	if w.Check.Long {
		words = min(longWarmUpWords, length)
	}
	for i, server := range servers {
		tokens := size.Tokens
		if i > 0 || !sizedNow {
			tokens, err = server.countFiller(words)
		}
		if err == nil && sizedNow {
			err = server.checkRoom(Filler(words), tokens)
		}
		if err != nil {
			w.remedy.largerContext = server.LargerContext
			return fmt.Errorf("on %s: %w", server.Label, err)
		}
	}
	return nil
}

func (w *Sequence) text(size baseline.Prompt) string {
	switch {
	case w.own != "":
		return w.own
	case w.Check.Long:
		return Filler(size.Words) + longQuestion
	}
	return Filler(size.Words)
}

// CheckRead returns an error unless the server's count shows that it read a whole prompt
// of this length. The prompt was sized on the candidate, and a server of another model
// may count it otherwise. Of a warm pair, check only the priming request, since some servers
// leave cached tokens out of their count.
func (w *Sequence) CheckRead(length int, counted *int, sameModel bool) error {
	long, size := w.Check.Long, w.Sizes[baseline.TTFTSeries(length)]
	switch {
	case long && counted == nil:
		return errors.New("the server states no usage.prompt_tokens, so nothing shows that it read the whole prompt")
	case long && *counted < length && w.own != "":
		return fmt.Errorf("the server counts %d prompt tokens, fewer than long.min_prompt_tokens: "+
			"long.prompt_file is too short, or the server cuts the prompt short to fit its context", *counted)
	case long && *counted < length, sameModel && isTruncated(counted, size.Tokens):
		return w.remedy.truncated(*counted, max(length, size.Tokens))
	}
	return nil
}

// LearnSizes takes the server's count of the prompts of each length, completes the sizes
// that had none, and remarks on those that differ.
func (w *Sequence) LearnSizes(counted map[int]int) (remarks remark.List) {
	var counts []string
	for _, length := range w.Lengths {
		tokens, ok := counted[length]
		if !ok {
			continue
		}
		counts = append(counts, fmt.Sprintf("%d for %d", tokens, length))
		size := w.Sizes[baseline.TTFTSeries(length)]
		if size.Tokens == 0 {
			size.Tokens = tokens
			w.Sizes[baseline.TTFTSeries(length)] = size
			if 4*tokens < 3*size.Words {
				remarks.Warnf("the server counts %d tokens in a prompt of %d words, so it seems to cut the prompt short: %v", tokens, size.Words, w.remedy)
			}
		}
		if max(tokens-size.Tokens, size.Tokens-tokens) > max(size.Tokens/20, 8) {
			remarks.Warnf("the server counts %d tokens in a prompt that had %d in the baseline: its tokenizer or chat template has changed", tokens, size.Tokens)
		}
	}
	if len(counts) == 0 {
		remarks.Warnf("the server states no usage, so a word stands for a token")
	} else {
		remarks.Routinef("prompt tokens by the server's count: %s", strings.Join(counts, ", "))
	}
	return remarks
}
