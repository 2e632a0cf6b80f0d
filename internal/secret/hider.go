package secret

import (
	"encoding/json"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	keyPrefixes = []string{"hf_", "sk-", "sk_", "gsk_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "nvapi-", "xoxb-", "xoxp-", "AKIA", "AIza"}

	// knownKey wants a long run of letters and digits, which hf_hub_download lacks. Its group
	// is what shows that a word begins there, which may be the code of a colour.
	knownKey = regexp.MustCompile(`(^|[^A-Za-z0-9]|\[[0-9;]*m)(?:` + strings.Join(keyPrefixes, "|") + `)[\w-]*[A-Za-z0-9]{12}[\w-]*`)

	// namedKey finds a key by what comes before it, as when a server prints its environment or its options.
	namedKey = regexp.MustCompile(`((?:(?i:api[_-]?key|password|secret)|_KEY|_TOKEN)['"]?[ \t]*[=:][ \t\['"]*|Bearer +)\w[\w.+/=-]{7,}`)
	keyNames = []string{"key", "password", "secret", "_token", "bearer"}
)

// A Hider hides secrets in text, also where they are quoted for JSON, Go or a URL.
type Hider struct {
	forms     []string
	replacer  *strings.Replacer
	knownKeys bool
}

// NewHider returns the Hider of what a server says. Beside the given secrets it hides those
// of the environment, which a server may have inherited, and any word that looks like an API key or is called one.
func NewHider(secrets []string) *Hider {
	h := NewExactHider(slices.Concat(secrets, inEnvironment(os.Environ())))
	h.knownKeys = true
	return h
}

// NewExactHider returns the Hider of these secrets alone. It is for text that must not
// depend on the environment, such as the key of a golden file.
func NewExactHider(secrets []string) *Hider {
	var forms, pairs []string
	for _, s := range secrets {
		inJSON, _ := json.Marshal(s) // a string always encodes
		inGo := strconv.Quote(s)
		forms = append(forms, s, string(inJSON[1:len(inJSON)-1]), inGo[1:len(inGo)-1],
			strings.ReplaceAll(s, "/", `\/`), url.QueryEscape(s), url.PathEscape(s))
	}
	slices.SortFunc(forms, longestFirst) // one secret may begin with another
	forms = slices.Compact(forms)
	for _, form := range forms {
		pairs = append(pairs, form, Hidden)
	}
	return &Hider{forms: forms, replacer: strings.NewReplacer(pairs...)}
}

// Hide returns text without any whole secret.
func (h *Hider) Hide(text string) string {
	text = h.replacer.Replace(text)
	if !h.knownKeys {
		return text
	}
	// The patterns are slow, and a log is hidden while its server is measured.
	if containsAny(text, keyPrefixes) {
		text = knownKey.ReplaceAllString(text, "${1}"+Hidden)
	}
	if containsAny(strings.ToLower(text), keyNames) {
		text = namedKey.ReplaceAllString(text, "${1}"+Hidden)
	}
	return text
}

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// HideTruncated is Hide for a text that may have been cut in the middle of a secret.
func (h *Hider) HideTruncated(text string) string {
	const shortestPrefix = 4 // fewer bytes give nothing away, and match by chance
	text = h.Hide(text)
	longest := 0
	for _, form := range h.forms {
		for n := min(len(form), len(text)); n >= shortestPrefix && n > longest; n-- {
			if strings.HasSuffix(text, form[:n]) {
				longest = n
			}
		}
	}
	if longest == 0 {
		return text
	}
	return text[:len(text)-longest] + Hidden
}

// Settled returns how many bytes of an unfinished text can be hidden now, whatever follows.
// They end neither within a word nor within what may become a secret.
func (h *Hider) Settled(text string) int {
	end := len(text)
	for i := end - 1; i >= 0; i-- {
		rest := text[i:]
		crossesEnd := func(form string) bool {
			return i+len(form) > end && (strings.HasPrefix(rest, form) || strings.HasPrefix(form, rest))
		}
		if i == end-1 && isInWord(text[i]) || slices.ContainsFunc(h.forms, crossesEnd) {
			end = i
		}
	}
	return end
}

// isInWord reports whether a key may hold c, or c is a part of a longer character.
func isInWord(c byte) bool {
	return c >= utf8.RuneSelf || c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
