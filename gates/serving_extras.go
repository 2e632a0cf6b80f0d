package gates

import (
	"context"
	"fmt"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/target"
)

// tryExtras sends one short request to each model, with any images, so that a server that lacks one
// refuses it before there is load. It also has the server load each adapter.
func (l *serverLoad) tryExtras(ctx context.Context) (remarks remark.List, err error) {
	models, hasImages := l.work.Models(), l.cfg.Serving.Images > 0
	if models == nil && hasImages {
		models = []string{""}
	}
	for _, model := range models {
		plain := l.work.Shortest()
		plain.Model = model
		without, err := l.insist(ctx, plain)
		unlisted := l.conn().Unlisted(model)
		switch {
		case model == "":
		case err != nil && unlisted != "":
			return remarks, fmt.Errorf("serving.models: %s; %w", unlisted, err)
		case err != nil:
			return remarks, fmt.Errorf("serving.models, for %.80q: %w", without.Model, err)
		case unlisted != "" && model != l.conn().Model: // of which the server has warned
			remarks.Warnf("serving.models: %s, so another may answer under that name", unlisted)
		}
		if !hasImages {
			continue
		}
		plain.Prompt = l.work.Shortest().Prompt
		with, err := l.insist(ctx, l.work.WithImages(plain))
		if err != nil {
			return remarks, fmt.Errorf("with serving.images, %w", err)
		}
		if before := promptTokens(without); before > 0 && with.OK() && promptTokens(with) <= before+fewTokens {
			remarks.Warnf("the server counts %d prompt tokens with the images, and %d without: if it or a gateway drops them, these figures are of text alone", promptTokens(with), before)
		}
	}
	return remarks, nil
}

// fewTokens is by how many two prompts may differ for their tags alone.
const fewTokens = 3

// insist is Probe for a server that may fail a request now and then.
func (l *serverLoad) insist(ctx context.Context, req clients.Request) (rec clients.Record, err error) {
	const tries = 3
	for range tries {
		if rec, err = l.conn().Probe(ctx, req); !target.IsTransient(err) {
			break
		}
	}
	return rec, err
}
