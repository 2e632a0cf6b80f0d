package clients

import (
	"path"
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

// checkModel makes the model of a good answer safe to show, and marks it if another answered before.
func (c *Builtin) checkModel(rec *Record, asked string) {
	const maxBytes = 200
	if rec.Model == "" {
		return
	}
	rec.Model = escape.Cut(c.hider.HideTruncated(rec.Model), maxBytes)
	if len(rec.Outputs) == 0 {
		return
	}
	stored, _ := c.answerers.first.LoadOrStore(asked, rec.Model)
	if first := stored.(string); first != rec.Model && bareModel(first) != bareModel(rec.Model) {
		rec.InPlaceOf = first
	}
}

var modelEnding = regexp.MustCompile(`(\.gguf|:latest|[-@]\d{4}-?\d\d-?\d\d)$`)

// bareModel leaves out what two deployments of one model may differ in: a provider or a folder, and a date.
func bareModel(name string) string {
	return modelEnding.ReplaceAllString(strings.ToLower(path.Base(name)), "")
}
