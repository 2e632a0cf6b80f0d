package workload

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/oneof"
)

// needsText reports whether the settings describe work that only a text pathway can do.
func needsText(s config.Serving) bool {
	return s.Turns > 1 || s.PrefixTokens > 0 || s.OutputLengths != ""
}

// checkPathway refuses settings that the pathway could only ignore.
func (w *Serving) checkPathway(k kind) error {
	s, p := w.cfg.Serving, w.pathway
	switch {
	case (needsText(s) || k.needsText) && !p.MakesTokens, k.open != nil && !p.ReadsTokens, s.InputLengths != "" && p.TakesAudio:
		return fmt.Errorf("serving.pathway is %s, but files of requests, traces, turns, prefixes and lengths of answers need one of %s",
			s.Pathway, strings.Join(oneof.Words(oneof.TextPathways), ", "))
	case !p.Streams && (s.SLO.TTFT > 0 || s.SLO.TPOT > 0 || s.SLO.ITL > 0):
		return errors.New("embeddings, rankings and whole answers have no first token and no gaps: of the objectives, set only serving.slo.e2e_ms")
	case k.open != nil && p.InputMember == "":
		return fmt.Errorf("the %s pathway replays no file of requests: give its documents in serving.prompts_file", s.Pathway)
	case s.Images > 0 && !p.TakesImages:
		return fmt.Errorf("serving.pathway is %s, but serving.images needs %s", s.Pathway, pathwaysThat(func(p clients.Pathway) bool { return p.TakesImages }))
	case !s.Streams() && p.Streams:
		return fmt.Errorf("serving.stream is false, but the answers of the %s pathway always come in parts", s.Pathway)
	case s.Models != "" && !p.ReadsTokens:
		return fmt.Errorf("serving.models is for text, embeddings and rerank, and serving.pathway is %s", s.Pathway)
	case s.CancelFraction > 0 && !p.MakesTokens:
		return fmt.Errorf("serving.cancel_fraction is for answers of text, and serving.pathway is %s", s.Pathway)
	case s.CancelFraction > 0 && s.CancelAfter >= w.cfg.RequestTimeout:
		return errors.New("serving.cancel_after_s must be shorter than request_timeout_s, or no client would leave")
	case s.BatchSize > 1 && !p.Batches:
		return fmt.Errorf("serving.batch_size is for embeddings and rerank, and serving.pathway is %s", s.Pathway)
	case s.BatchSize > 1 && (w.own != nil || k.open != nil):
		return errors.New("these requests have inputs of their own: unset serving.batch_size")
	}
	return nil
}

func (w *Serving) batchSize() int { return max(w.cfg.Serving.BatchSize, 1) }

// batched gives a request the other inputs of its batch, each as long as its prompt and new to any cache.
func (w *Serving) batched(req clients.Request) clients.Request {
	if w.batchSize() == 1 {
		return req
	}
	others := make([]clients.Message, w.batchSize()-1)
	for i := range others {
		others[i].Content = another(req.Prompt)
	}
	return req.After(others...)
}

// another returns a Fresh prompt with a new tag, or else other varied text, which has none.
func another(prompt string) string {
	if strings.HasPrefix(prompt, "[") {
		return Fresh(prompt[len(tagText(0)):])
	}
	return freshVaried(countWords(prompt))
}
