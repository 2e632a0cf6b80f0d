package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/progress"
)

const (
	listTimeout = 10 * time.Second
	retryPause  = 200 * time.Millisecond
)

// listModels asks until the server has started, or wait_ready_s is over. A server need not
// have a list if the model is known, and a speech server need not either.
func (c *Conn) listModels(ctx context.Context, lister *clients.Builtin) (clients.Listing, error) {
	listing, failure := c.awaitListing(ctx, lister)
	path := c.cfg.Secrets().SafeURL(listing.Path)
	needsList := c.cfg.Model == "" && c.pathway.NeedsModel
	switch {
	case failure == nil && needsList && len(listing.Models) == 0:
		return listing, fmt.Errorf("%s lists no model at %s: check url, or set model", c.Label, path)
	case failure == nil:
		return listing, nil
	case !needsList && (lacksRoute(failure) || withholdsList(failure)):
		c.Notef("GET %s gave %s, so the model's name could not be checked", path, failure.Cause)
		return listing, nil
	}
	waited := ""
	if isLoading(failure) && c.cfg.WaitReady > 0 {
		waited = fmt.Sprintf(" after waiting %v", c.cfg.WaitReady)
	}
	hint := listHint(failure)
	if withholdsList(failure) && !lacksRoute(failure) {
		hint += "; with model set, tare needs no list"
	}
	if waited != "" {
		hint = "; check that it listens there, or raise wait_ready_s"
	}
	if failure.Cause == clients.CauseConnect || failure.Cause == clients.CauseTimeout {
		hint += c.ignoredProxy()
	}
	cause := causeOf(failure)
	if lacksRoute(failure) || failure.Status/100 == 3 { // url is wrong
		cause = report.AbortSetup
	}
	return listing, c.Blame(cause, fmt.Errorf("%s is not ready%s: GET %s: %w%s", c.Label, waited, path, failure, hint))
}

// lacksRoute reports whether a server that is up has no list of models.
func lacksRoute(e *clients.Error) bool {
	return slices.Contains([]int{
		http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusNotImplemented,
	}, e.Status) && certificateHint(e.Text) == ""
}

// withholdsList reports whether a server is up, and its list fails for a reason that need not hold for requests.
func withholdsList(e *clients.Error) bool {
	isBarred := e.Cause == clients.CauseConnect || e.Status == http.StatusProxyAuthRequired || certificateHint(e.Text) != ""
	return e.Status >= http.StatusBadRequest && e.Status != http.StatusGatewayTimeout && !isStarting(e) && !isBarred
}

// isLoading also counts silence: a server may listen long before it answers.
func isLoading(e *clients.Error) bool { return isStarting(e) || e.Cause == clients.CauseTimeout }

func (c *Conn) awaitListing(ctx context.Context, lister *clients.Builtin) (clients.Listing, *clients.Error) {
	progress.Begin(ctx, "waiting for "+c.Label, 0)
	limit := min(listTimeout, max(c.cfg.RequestTimeout, time.Second))
	for {
		attempt, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v", limit))
		listing, err := lister.List(attempt)
		cancel()
		failure, failed := errors.AsType[*clients.Error](err)
		if !failed || !isLoading(failure) || time.Now().After(c.readyBy) || ctx.Err() != nil {
			return listing, failure
		}
		pause(ctx, retryPause)
	}
}

// chooseModel takes the model of the settings, or else preferred if that is listed, or else
// the first. It warns where the choice may not be what the user means.
func (c *Conn) chooseModel(models []clients.Model, preferred string) {
	wanted := cmp.Or(c.cfg.Model, preferred)
	i := slices.IndexFunc(models, func(m clients.Model) bool { return m.ID == wanted })
	switch {
	case len(models) == 0:
		c.Model = cmp.Or(c.cfg.Model, "default")
		return
	case i >= 0:
		c.Model = wanted
	case c.cfg.Model != "":
		c.Model = c.cfg.Model
		i = placeOf(wanted, models)
		if i < 0 {
			c.Warnf("model is %s, which %s does not list, so another may answer under that name; it lists %s", c.ShownModel(), c.Label, c.listOf(models))
			return
		}
	default:
		i = 0
		c.Model = models[0].ID
		if len(models) > 1 {
			c.Warnf("model is not set, so the first of the %d that %s lists is used; set it to one of %s", len(models), c.Label, c.listOf(models))
		}
	}
	c.contextTokens = models[i].ContextTokens
}

// placeOf returns that of a model in a list, or -1. Ollama lists a tag, and Gemini a prefix, that a request may leave out.
func placeOf(name string, models []clients.Model) int {
	return slices.IndexFunc(models, func(m clients.Model) bool { return m.ID == name || m.ID == name+":latest" || m.ID == "models/"+name })
}

// Unlisted says that the server lists other models than this one, if it does.
func (c *Conn) Unlisted(model string) string {
	if len(c.listed) == 0 || placeOf(model, c.listed) >= 0 {
		return ""
	}
	return fmt.Sprintf("%s does not list %s, but only %s", c.Label, escape.Cut(c.hider.Hide(model), 100), c.listOf(c.listed))
}

// listOf names the first few models, with no secret.
func (c *Conn) listOf(models []clients.Model) string {
	const maxNames, maxLength = 10, 100
	var names []string
	for _, m := range models[:min(len(models), maxNames)] {
		names = append(names, escape.Cut(c.hider.Hide(m.ID), maxLength))
	}
	if more := len(models) - maxNames; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
