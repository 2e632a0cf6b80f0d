package report

import (
	"html/template"
	"io"
)

var pageTemplate = template.Must(template.New("page").Parse(
	`<!doctype html><meta charset="utf-8"><title>tare</title><ul>{{range .}}<li>{{.Verdict}} {{.Name}}{{end}}</ul>`))

// WritePage writes one self-contained HTML page over runs.
func WritePage(w io.Writer, runs []*Report) error {
	return pageTemplate.Execute(w, runs)
}
