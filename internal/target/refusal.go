package target

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/secret"
)

// reasoningTokens is enough for a reasoning model to reach its answer to a short prompt.
const reasoningTokens = 2048

// A fix holds the settings that make a server accept tare's requests.
type fix struct {
	hint string
	set  []remark.Setting
}

var (
	identifier   = regexp.MustCompile(`\w+`)
	unsupported  = regexp.MustCompile(`(?i)unsupported|not support|only the default|deprecated`)
	extraMembers = regexp.MustCompile(`(?i)extra (inputs|fields)|unknown (field|parameter)|unrecognized (request )?(argument|field|key)`)

	// extensions are members that OpenAI's API does not have. A server that refuses one
	// refuses the others, and may name only the first.
	extensions = []string{"top_k", "ignore_eos", "chat_template_kwargs"}
)

// fixFor returns the fix of a request that was refused for one of tare's own members. Once the server has
// answered a request with those, a refusal is the fault of its request alone.
func (c *Conn) fixFor(rec *clients.Record) (f fix, ok bool) {
	if rec.Status != http.StatusBadRequest && rec.Status != http.StatusUnprocessableEntity || isTooLong(rec) || c.accepted.Load() {
		return f, false
	}
	words, sent := identifier.FindAllString(rec.Error, -1), c.optionalMembers()
	named := slices.DeleteFunc(slices.Clone(sent), func(member string) bool { return !slices.Contains(words, member) })
	wantsOtherLimit := slices.Contains(words, "max_completion_tokens") && c.cfg.MaxTokensField != "max_completion_tokens"
	// These two refusals are those of a reasoning model, which has the other too.
	reasons := wantsOtherLimit || slices.Contains(named, "temperature") && unsupported.MatchString(rec.Error)

	drop := slices.Clone(named)
	if reasons {
		drop = append(drop, "temperature")
	}
	if reasons || len(named) == 0 && extraMembers.MatchString(rec.Error) || slices.ContainsFunc(named, isExtension) {
		drop = append(drop, extensions...)
	}
	drop = slices.DeleteFunc(drop, func(member string) bool { return !slices.Contains(sent, member) })
	if len(drop) > 0 {
		f.set = append(f.set, remark.Setting{Name: "extra_body", Value: c.extraBodyWithout(drop)})
	}
	if reasons {
		f.set = append(f.set, remark.Setting{Name: "max_tokens_field", Value: "max_completion_tokens"},
			remark.Setting{Name: c.names.Answer, Value: strconv.Itoa(reasoningTokens)})
	}
	if wantsOtherLimit {
		named = append(named, "max_tokens")
	}
	f.hint = fixHint(named, f.set, reasons)
	return f, len(f.set) > 0
}

func isExtension(member string) bool { return slices.Contains(extensions, member) }

// optionalMembers returns the members that requests have and can do without.
func (c *Conn) optionalMembers() []string {
	members := map[string]bool{"temperature": true, "stream_options": true, "encoding_format": true, "top_k": c.pinned, "ignore_eos": c.pinned && c.pathway.TakesIgnoreEOS}
	for name, value := range c.cfg.ExtraBody {
		members[name] = len(value) > 0 && strings.TrimSpace(string(value)) != "null"
	}
	maps.DeleteFunc(members, func(_ string, sent bool) bool { return !sent })
	return slices.Sorted(maps.Keys(members))
}

// extraBodyWithout returns the setting extra_body with a null for each member.
func (c *Conn) extraBodyWithout(members []string) string {
	body := map[string]json.RawMessage{}
	maps.Copy(body, c.cfg.ExtraBody)
	for _, member := range members {
		body[member] = json.RawMessage("null")
	}
	return c.cfg.Secrets().Mask(secret.HideMembers(canonical(body), secret.Masked))
}

func fixHint(refused []string, set []remark.Setting, reasons bool) string {
	hint := "; the server refuses a member of the request"
	if len(refused) > 0 {
		hint = "; the server refuses " + strings.Join(refused, " and ")
	}
	if reasons {
		hint += ", as a reasoning model does, which also needs tokens for the reasoning that it hides"
	}
	var assignments []string
	for _, s := range set {
		assignments = append(assignments, s.Name+" to "+s.Value)
	}
	return hint + ": set " + strings.Join(assignments, ", ")
}

// RefusesMember reports whether a request was refused for a member, as every other will be.
func (c *Conn) RefusesMember(rec *clients.Record) bool {
	_, refused := c.fixFor(rec)
	return refused
}

// A RequestError is a failed request that ends a run.
type RequestError struct {
	what string // such as "a priming request"
	rec  clients.Record
	hint string
}

func (e *RequestError) Error() string { return e.what + " failed: " + e.rec.Error + e.hint }

// Explain returns the error of a failed request, with the settings that may fix it.
func (c *Conn) Explain(what string, rec *clients.Record) error {
	err := c.Blame(causeOf(errorOf(rec)), &RequestError{what, *rec, c.Hint(rec)})
	if f, ok := c.fixFor(rec); ok {
		return &remark.AdvisedError{Err: err, Advice: remark.Rerun("send what this server accepts", f.set...)}
	}
	if ReasonedUnseen(rec) {
		return &remark.AdvisedError{Err: err, Advice: remark.Rerun("leave room for the reasoning", remark.Setting{Name: c.names.Answer, Value: strconv.Itoa(reasoningTokens)})}
	}
	return err
}

// TooLong reports whether the prompt was refused for its length.
func (e *RequestError) TooLong() bool {
	return isTooLong(&e.rec) || e.rec.Status == http.StatusRequestEntityTooLarge
}

// IsTransient reports whether err is a failed request whose fate the next might not share.
func IsTransient(err error) bool {
	e, ok := errors.AsType[*RequestError](err)
	return ok && e.hint == "" && e.rec.Cause != clients.CauseTimeout && e.rec.Cause != clients.CauseConnect && e.rec.Status != http.StatusNotImplemented
}
