package plain

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Hider returns a replacer that hides each secret, also where it is quoted for
// JSON, Go or a URL.
func Hider(secrets []string) *strings.Replacer {
	var forms []string
	for _, s := range secrets {
		if s == "" {
			continue
		}
		inJSON, _ := json.Marshal(s) // a string always encodes
		inGo := strconv.Quote(s)
		forms = append(forms, s, string(inJSON[1:len(inJSON)-1]), inGo[1:len(inGo)-1],
			strings.ReplaceAll(s, "/", `\/`), url.QueryEscape(s), url.PathEscape(s))
	}
	// The longest goes first, since one secret may begin with another.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, "[hidden]")
	}
	return strings.NewReplacer(pairs...)
}
