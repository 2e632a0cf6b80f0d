package escape

import (
	"html"
	"regexp"
	"strings"
)

var htmlTag = regexp.MustCompile(`<[a-zA-Z/!][^<>]*>`)

// OneLine returns text, or the text of an HTML page, with its white space folded.
func OneLine(text string) string {
	if strings.HasPrefix(strings.TrimSpace(text), "<") {
		text = html.UnescapeString(htmlTag.ReplaceAllString(text, " "))
	}
	return strings.Join(strings.Fields(text), " ")
}
