package workload

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/remark"
)

const (
	longQuestion    = "\n\nWhat is this text about?"
	longWarmUpWords = 64
)

// WarmUp settles the text of each length, and warms up the server of each probe. The
// first is the candidate. Sizes that a baseline holds are kept, so that the work stays the same.
func (w *Sequence) WarmUp(probes []Probe, stored map[string]baseline.Prompt) error {
	w.sizedByBaseline = len(stored) > 0
	sizer := probes[0].sizer()
	for _, length := range w.Lengths {
		if err := w.warmUpLength(length, sizer, probes, stored); err != nil {
			return explainTruncation(fmt.Errorf("at %d tokens: %w", length, err), w.LengthSetting())
		}
	}
	return nil
}

func (w *Sequence) warmUpLength(length int, sizer *Sizer, probes []Probe, stored map[string]baseline.Prompt) (err error) {
	size, known := stored[baseline.TTFTSeries(length)]
	switch {
	case known:
	case w.own != "":
		size.Words = len(strings.Fields(w.own))
	case !w.cfg.Warmup:
		size.Words = length
	case w.Check == report.Long:
		size, err = sizer.AtLeast(length)
	default:
		size, err = sizer.Near(length)
		probes = probes[1:] // the candidate has just had this prompt
	}
	if err != nil {
		return err
	}
	w.Sizes[baseline.TTFTSeries(length)] = size
	w.texts[length] = w.text(size)
	if !w.cfg.Warmup {
		return nil
	}
	words := size.Words
	if w.Check == report.Long {
		words = min(longWarmUpWords, length)
	}
	for _, probe := range probes {
		if _, err := probe(Fresh(Filler(words))); err != nil {
			return err
		}
	}
	return nil
}

func (w *Sequence) text(size baseline.Prompt) string {
	switch {
	case w.own != "":
		return w.own
	case w.Check == report.Long:
		return Filler(size.Words) + longQuestion
	}
	return Filler(size.Words)
}

// CheckRead returns an error unless the server's count shows that it read a whole prompt
// of this length. The prompt was sized on the candidate, and a server of another model
// may count it otherwise.
func (w *Sequence) CheckRead(length int, counted *int, sameModel bool) error {
	long, size := w.Check == report.Long, w.Sizes[baseline.TTFTSeries(length)]
	switch {
	case long && counted == nil:
		return errors.New("the server states no usage.prompt_tokens, so nothing shows that it read the whole prompt")
	case long && *counted < length && w.own != "":
		return fmt.Errorf("the server counts %d prompt tokens, fewer than long.min_prompt_tokens: "+
			"long.prompt_file is too short, or the server cuts the prompt short to fit its context", *counted)
	case long && *counted < length, sameModel && isTruncated(counted, size):
		return truncatedError(*counted, max(length, size.Tokens), w.LengthSetting(), w.sizedByBaseline)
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
				remarks.Warnf("the server counts %d tokens in a prompt of %d words, so it seems to cut the prompt short: "+
					"lower %s, or start it with a larger context", tokens, size.Words, w.LengthSetting())
			}
		}
		if max(tokens-size.Tokens, size.Tokens-tokens) > max(size.Tokens/20, 8) {
			remarks.Warnf("the server counts %d tokens in a prompt that had %d in the baseline: its tokenizer or chat template has changed", tokens, size.Tokens)
		}
	}
	if len(counts) == 0 {
		remarks.Warnf("the server states no usage, so a word stands for a token")
	} else {
		remarks.Notef("prompt tokens by the server's count: %s", strings.Join(counts, ", "))
	}
	return remarks
}
