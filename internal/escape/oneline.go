package escape

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"
)

var opensPage = regexp.MustCompile(`(?i)^\s*<(!doctype|!--|\?xml|html|head|body|title|h1|a |p>|pre)`)

// oneLine folds white space. Of a page in HTML it keeps the text, and no phrase twice.
func oneLine(body string) string {
	if opensPage.MatchString(body) {
		body = strings.Join(phrasesOf(body), ": ")
	}
	return strings.Clone(strings.Join(strings.Fields(body), " "))
}

func phrasesOf(page string) (phrases []string) {
	const most = 12
	tokens, isCode := html.NewTokenizer(strings.NewReader(page)), false
	for len(phrases) < most && tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		text := strings.TrimSpace(token.Data)
		if token.Type == html.TextToken && !isCode && text != "" && !slices.Contains(phrases, text) {
			phrases = append(phrases, text)
		}
		isCode = token.Type == html.StartTagToken && (token.Data == "style" || token.Data == "script")
	}
	return phrases
}

// ServerWords finds the message in a server's error body, on one line. Servers put it in different places.
func ServerWords(body string) string {
	if !json.Valid([]byte(body)) {
		return oneLine(body)
	}
	for _, path := range []string{"error.message", "error", "message", "detail"} {
		words := gjson.Get(body, path).Str
		if kind := gjson.Get(body, "error.type").Str; words != "" && kind != "" {
			return oneLine(words + " (" + kind + ")")
		} else if words != "" {
			return oneLine(words)
		}
	}
	return oneLine(body)
}
