package escape

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

var opensPage = regexp.MustCompile(`(?i)^\s*<(!doctype|!--|\?xml|html|head|body|title|h1|a |p>|pre)`)

// OneLine returns the words of a server's error body on one line. Of a page in HTML it keeps the text, and no phrase twice.
func OneLine(body string) string {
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
