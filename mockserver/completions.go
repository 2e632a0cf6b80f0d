package mockserver

import (
	"net/http"
	"strings"
)

var _ = register(route{pathway: "completions", method: http.MethodPost, path: "/v1/completions", serve: serveCompletions})

var completionsDialect = dialect{
	idPrefix: "cmpl", chunkObject: "text_completion", wholeObject: "text_completion",
	chunk:   func(bool) string { return `"text":"` + token + `"` },
	message: func(text string) string { return `"text":"` + text + `"` },
}

type completionsRequest struct {
	textOptions
	Prompt inputs `json:"prompt"`
}

func serveCompletions(x *exchange) error {
	req, err := readJSON[completionsRequest](x)
	if err != nil {
		return err
	}
	if err := require(need{len(req.Prompt) <= 1, "one prompt, and no batch"}); err != nil {
		return err
	}
	return x.answerChoices(completionsDialect, req.textOptions, strings.Join(req.Prompt, ""))
}
