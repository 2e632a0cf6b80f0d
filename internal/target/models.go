package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/progress"
)

const (
	listTimeout = 10 * time.Second
	retryPause  = 200 * time.Millisecond
)

// findModel waits for the server to list its models, and returns the one to use: that of
// the settings, or else client.Model if it is listed, or else the first.
func (c *Conn) findModel(ctx context.Context, pathway string, client clients.Config) (string, error) {
	lister, err := clients.New(pathway, client)
	if err != nil {
		return "", err
	}
	defer lister.Close()
	p, _ := clients.Find(pathway) // New has found it

	models, failure := c.listModels(ctx, lister)
	switch {
	case failure == nil && c.cfg.Model == "" && len(models) == 0 && p.Kind == clients.Text:
		return "", fmt.Errorf("%s lists no model at /v1/models: check url, or set model", c.Label)
	case failure != nil && (p.Kind == clients.Text || !lacksRoute(failure)): // not every speech server lists its models
		waited := ""
		if isStarting(failure) && c.cfg.WaitReady > 0 {
			waited = fmt.Sprintf(" after waiting %v", c.cfg.WaitReady)
		}
		return "", fmt.Errorf("%s is not ready%s: GET /v1/models: %w%s", c.Label, waited, failure, listHint(failure))
	case c.cfg.Model == "" && slices.Contains(models, client.Model):
		return client.Model, nil
	}
	return cmp.Or(c.cfg.Model, cmp.Or(models...), "default"), nil
}

func lacksRoute(e *clients.Error) bool {
	return e.Status == http.StatusNotFound || e.Status == http.StatusMethodNotAllowed
}

// listModels asks until the server has started, or wait_ready_s is over.
func (c *Conn) listModels(ctx context.Context, lister *clients.Builtin) ([]string, *clients.Error) {
	progress.Begin(ctx, "waiting for "+c.Label, 0)
	limit := min(listTimeout, max(c.cfg.RequestTimeout, time.Second))
	giveUp := time.Now().Add(c.cfg.WaitReady)
	for {
		attempt, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v", limit))
		models, err := lister.Models(attempt)
		cancel()
		failure, failed := errors.AsType[*clients.Error](err)
		if !failed || !isStarting(failure) || time.Now().After(giveUp) || ctx.Err() != nil {
			return models, failure
		}
		_ = clock.Clock{Portable: true}.SleepUntil(ctx, clock.Now().Add(retryPause)) // the next attempt finds an ended ctx
	}
}
