// Package secret finds the secrets among what a user gives tare, and keeps them out
// of what it shows.
package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Hidden stands for a secret in a server's text.
const Hidden = "[hidden]"

var (
	secretName = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|auth|sig|cred|code|session|jwt`)
	authScheme = regexp.MustCompile(`(?i)^(bearer|basic|token|api-?key) +`)
)

// Sources are the places that may hold a secret.
type Sources struct {
	APIKey   string
	Headers  http.Header
	URLs     []string
	Body     map[string]json.RawMessage // members of a request
	Commands []string                   // for a shell
	Values   []string                   // that stand where a command has a secret
}

// Find returns the strings that must never be shown, longest first: the key, the
// passwords of URLs, the values of headers and queries, and what in the body or a command
// looks like a secret, in each form in which a server might echo them.
//
// A value of three bytes or fewer counts only if its name suggests a secret. Counting
// all would blot every 1 out of a report because of ?v=1.
func (s Sources) Find() []string {
	const longestHarmless = 3
	found := s.find(func(v namedValue) bool { return len(v.text) > longestHarmless || secretName.MatchString(v.name) })
	body, _ := json.Marshal(s.Body) // one that is not JSON is never sent
	values := slices.DeleteFunc(slices.Clone(s.Values), isHarmless)
	for _, v := range secretMembers(gjson.ParseBytes(body), false) {
		values = append(values, v.text)
	}
	for _, command := range s.Commands {
		values = append(values, inCommand(command)...)
	}
	for _, value := range values {
		if len(strings.TrimSpace(value)) > longestHarmless {
			found = append(found, credentialForms(value)...)
		}
	}
	slices.SortFunc(found, longestFirst)
	return slices.Compact(found)
}

// FindAsInOldKeys returns what the first release hid in the key of a golden file, so
// that the files that it wrote can be found.
func (s Sources) FindAsInOldKeys() []string {
	return s.find(func(v namedValue) bool { return !v.inQuery || len(v.text) >= 16 || secretName.MatchString(v.name) })
}

// A namedValue is that of a header, or of a URL's query.
type namedValue struct {
	name, text string
	inQuery    bool
}

func (s Sources) find(isSecret func(namedValue) bool) []string {
	found := credentialForms(s.APIKey)
	for name, values := range s.Headers {
		for _, value := range values {
			if isSecret(namedValue{name: name, text: value}) {
				found = append(found, credentialForms(value)...)
			}
		}
	}
	for _, raw := range s.URLs {
		found = append(found, inURL(raw, isSecret)...)
	}
	slices.SortFunc(found, longestFirst)
	return slices.DeleteFunc(slices.Compact(found), func(s string) bool { return s == "" })
}

func longestFirst(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }

func credentialForms(value string) []string {
	value = strings.TrimSpace(value) // a key that was read from a file is sent without its line break
	forms := []string{value, authScheme.ReplaceAllString(value, "")}
	// After a scheme of any other name, the last word is the credential.
	const shortestCredential = 8
	if last := value[strings.LastIndexByte(value, ' ')+1:]; len(last) >= shortestCredential {
		forms = append(forms, last)
	}
	return forms
}

func inURL(raw string, isSecret func(namedValue) bool) (found []string) {
	for _, p := range privateParts(raw) {
		text := raw[p.from:p.to]
		if p.password || isSecret(namedValue{name: p.name, text: text, inQuery: true}) {
			inPath, _ := url.PathUnescape(text)
			inQuery, _ := url.QueryUnescape(text)
			found = append(found, text, inPath, inQuery)
		}
	}
	if u, err := url.Parse(raw); err == nil && u.User != nil {
		password, _ := u.User.Password()
		found = append(found, password, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	return found
}

// Mask returns text with Masked in place of each secret of s.
func (s Sources) Mask(text string) string {
	return strings.ReplaceAll(NewExactHider(s.Find()).Hide(text), Hidden, Masked)
}

// SafeURL is the function SafeURL, and also masks each secret of s in the path.
func (s Sources) SafeURL(raw string) string {
	safe := SafeURL(raw)
	from, to := pathOf(safe)
	return safe[:from] + s.Mask(safe[from:to]) + safe[to:]
}
