package settings

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// hidden stands for a secret, as it does in url.URL.Redacted.
const hidden = "xxxxx"

var (
	scheme     = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	secretName = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|auth|sig|cred|code|session|jwt`)
	authScheme = regexp.MustCompile(`(?i)^(bearer|basic|token|api-?key) +`)
)

// Secrets returns the strings of g that must never be shown, longest first, so
// that replacing them in order leaves no part of one behind: the key, header
// values, and the passwords and secret query values of URLs, in each form in
// which a server might echo them.
//
// A query value counts when its name suggests a secret or it is 16 bytes or
// more. Counting all would blot every 1 out of a report because of ?v=1.
func Secrets(g Gates) []string {
	var all []string
	credential := func(v string) {
		v = strings.TrimSpace(v)
		all = append(all, v, authScheme.ReplaceAllString(v, ""))
	}
	credential(g.APIKey)
	for _, values := range g.Headers {
		for _, v := range values {
			credential(v)
		}
	}
	for _, raw := range []string{g.URL, g.Against} {
		for _, p := range privateParts(raw) {
			if text := raw[p.from:p.to]; p.password || secretName.MatchString(p.name) || len(text) >= 16 {
				inPath, _ := url.PathUnescape(text)
				inQuery, _ := url.QueryUnescape(text)
				all = append(all, text, inPath, inQuery)
			}
		}
		if u, err := url.Parse(raw); err == nil && u.User != nil {
			password, _ := u.User.Password()
			all = append(all, password, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.DeleteFunc(slices.Compact(all), func(s string) bool { return s == "" })
}

// SafeURL returns raw with its password, query values and fragment hidden. It
// works on the text, since a URL with a mistake in it is the one that errors
// show. In doubt it hides too much.
func SafeURL(raw string) string {
	var b strings.Builder
	parts := privateParts(raw)
	slices.SortFunc(parts, func(a, b privatePart) int { return a.from - b.from })
	done := 0
	for i, p := range parts {
		if i == 0 || p.from > done {
			b.WriteString(raw[done:p.from] + hidden)
		}
		done = max(done, p.to)
	}
	return b.String() + raw[done:]
}

func hasPassword(raw string) bool {
	return slices.ContainsFunc(privateParts(raw), func(p privatePart) bool { return p.password })
}

// A privatePart is a span of a URL that is not to be shown. Spans may overlap.
type privatePart struct {
	from, to int
	password bool
	name     string // of a query value
}

func privateParts(raw string) (parts []privatePart) {
	start := len(scheme.FindString(raw))
	// The last @, not the first slash, ends a password that was not encoded.
	if at := strings.LastIndex(raw, "@"); at > start {
		if colon := strings.Index(raw[start:at], ":"); colon >= 0 && start+colon+1 < at {
			parts = append(parts, privatePart{from: start + colon + 1, to: at, password: true})
		} else if !strings.ContainsAny(raw[start:at], "/?#") {
			// A user name with no password is a token.
			parts = append(parts, privatePart{from: start, to: start + len(strings.TrimSuffix(raw[start:at], ":")), password: true})
		}
	}
	if mark := strings.IndexAny(raw, "?#"); mark >= 0 {
		from := mark + 1
		for pair := range strings.SplitSeq(raw[from:], "&") {
			value := strings.Index(pair, "=") + 1
			if value < len(pair) {
				parts = append(parts, privatePart{from: from + value, to: from + len(pair), name: pair[:value]})
			}
			from += len(pair) + 1
		}
	}
	return parts
}
