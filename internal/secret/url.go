package secret

import (
	"regexp"
	"slices"
	"strings"
)

// Masked stands for a secret in a setting, as it does in url.URL.Redacted.
const Masked = "xxxxx"

var scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// HasScheme reports whether raw begins as a URL does.
func HasScheme(raw string) bool { return scheme.MatchString(raw) }

// SafeURL returns raw with its password, query values, fragment and any key in its path
// hidden. It works on the text, since a URL with a mistake in it is the one that errors
// show. In doubt it hides too much.
func SafeURL(raw string) string {
	var b strings.Builder
	parts := privateParts(raw)
	slices.SortFunc(parts, func(a, b privatePart) int { return a.from - b.from })
	done := 0
	for i, p := range parts {
		if i == 0 || p.from > done {
			b.WriteString(raw[done:p.from] + Masked)
		}
		done = max(done, p.to)
	}
	return b.String() + raw[done:]
}

// HasPassword reports whether raw has what looks like a password or a token before an @.
func HasPassword(raw string) bool {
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
	parts = append(parts, keysInPath(raw)...)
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

// pathOf returns the span of a URL's path, which may be empty.
func pathOf(raw string) (from, to int) {
	to = strings.IndexAny(raw+"?", "?#")
	start := min(len(scheme.FindString(raw)), to)
	if slash := strings.Index(raw[start:to], "/"); slash >= 0 {
		return start + slash, to
	}
	return to, to
}

// keyInPath matches a segment that begins as API keys do, or follows a word such as "token".
var keyInPath = regexp.MustCompile(`(?i)/(sk[-_][^/]{8,})|/(?:(?:api[-_]?)?(?:key|token)|secret|password)s?[/=]([^/]{8,})`)

func keysInPath(raw string) (parts []privatePart) {
	from, to := pathOf(raw)
	for _, match := range keyInPath.FindAllStringSubmatchIndex(raw[from:to], -1) {
		parts = append(parts, privatePart{from: from + max(match[2], match[4]), to: from + match[1], name: "key"})
	}
	return parts
}
