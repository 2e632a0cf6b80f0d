package escape

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const hidden = "[hidden]"

// Hider returns a replacer that hides each secret, also where it is quoted for
// JSON, Go or a URL.
func Hider(secrets []string) *strings.Replacer {
	var pairs []string
	for _, form := range formsOf(secrets) {
		pairs = append(pairs, form, hidden)
	}
	return strings.NewReplacer(pairs...)
}

// HideEnd hides the start of a secret at the end of text, where a cut left it.
func HideEnd(text string, secrets []string) string {
	const telling = 4 // fewer bytes give nothing away, and match by chance
	longest := 0
	for _, form := range formsOf(secrets) {
		for n := min(len(form), len(text)); n >= telling && n > longest; n-- {
			if strings.HasSuffix(text, form[:n]) {
				longest = n
			}
		}
	}
	if longest == 0 {
		return text
	}
	return text[:len(text)-longest] + hidden
}

func formsOf(secrets []string) (forms []string) {
	for _, s := range secrets {
		// A key that was read from a file is sent without its line break.
		if s = strings.TrimSpace(s); s == "" {
			continue
		}
		inJSON, _ := json.Marshal(s) // a string always encodes
		inGo := strconv.Quote(s)
		forms = append(forms, s, string(inJSON[1:len(inJSON)-1]), inGo[1:len(inGo)-1],
			strings.ReplaceAll(s, "/", `\/`), url.QueryEscape(s), url.PathEscape(s))
	}
	// The longest goes first, since one secret may begin with another.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	return forms
}
