package clients

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/escape"
)

// readModel stores the model that an event names. The last one counts, since a gateway may change it midway.
func (r *Record) readModel(name gjson.Result) {
	if name.Str != "" && name.Str != r.Model {
		r.Model = strings.Clone(name.Str[:min(len(name.Str), maxErrorText)])
	}
}

// answerers holds, for each model that a client asked for, the one that first answered.
type answerers struct{ first sync.Map }

// checkModel makes the models of a record safe to show, and marks a good answer if another model answered before.
func (c *Builtin) checkModel(rec *Record, asked string) {
	const maxBytes = 200
	named := rec.Model
	if named != "" {
		named = escape.Cut(c.hider.HideTruncated(named), maxBytes)
	}
	rec.Model = named
	if asked != "" {
		rec.Model, rec.OwnModel = escape.Cut(c.hider.Hide(asked), maxBytes), true
	}
	if named == "" || len(rec.Outputs) == 0 {
		return
	}
	if named != rec.Model {
		rec.AnsweredBy = named
	}
	stored, _ := c.answerers.first.LoadOrStore(asked, named)
	if first := stored.(string); first != named && !isSameModel(first, named) {
		rec.InPlaceOf = first
	}
}

var (
	provider      = regexp.MustCompile(`^[\w-]+/([^/]+)$`)
	modelOpening  = regexp.MustCompile(`^(.*[/.])?$`)
	versionEnding = regexp.MustCompile(`^(\.gguf|:latest|[-@]\d{4}-?\d\d-?\d\d)?(-v\d+:\d+)?$`)
)

// isSameModel reports whether two deployments of one model could have such names: they differ in their
// provider, or one is the other in a folder or with a date.
func isSameModel(a, b string) bool {
	a, b = provider.ReplaceAllString(strings.ToLower(a), "$1"), provider.ReplaceAllString(strings.ToLower(b), "$1")
	if len(a) > len(b) {
		a, b = b, a
	}
	at := strings.LastIndex(b, a)
	return at >= 0 && modelOpening.MatchString(b[:at]) && versionEnding.MatchString(b[at+len(a):])
}
