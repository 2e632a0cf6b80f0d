package target

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/tarebench/tare/clients"
)

var errRerankHasNoModel = errors.New("this server takes rerank requests only in TEI's form, which names no model: unset serving.models")

// settleRerank finds, by a few tiny requests, whether the server is like TEI: its route has no /v1, and its documents are
// texts. A server that takes neither form keeps the usual one, and the warm-up says why.
func (c *Conn) settleRerank(ctx context.Context, usual clients.Config) clients.Config {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	try := func(cfg clients.Config) (refusal clients.Error) {
		client, err := clients.New(c.pathway.Name, cfg)
		if err == nil {
			defer client.Close()
			err = client.Prepare(clients.Request{Prompt: "Hello."})(ctx, new(clients.Record))
		}
		if e, failed := errors.AsType[*clients.Error](err); failed {
			return *e
		}
		return refusal
	}
	cfg := usual
	refusal := try(cfg)
	if refusal.Status == http.StatusNotFound && strings.Contains(cfg.URL, "/v1/rerank") {
		cfg.URL = strings.Replace(cfg.URL, "/v1/rerank", "/rerank", 1)
		refusal = try(cfg)
	}
	if refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusUnprocessableEntity {
		cfg.RerankTexts = true
		refusal = try(cfg)
	}
	if refusal.Cause != "" {
		return usual
	}
	return cfg
}
