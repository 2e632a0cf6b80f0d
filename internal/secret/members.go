package secret

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

	// A name ends in one of these as api_key and accessToken do, and max_tokens and top_k do not.
	secretMember = regexp.MustCompile(`(^|[^a-z])(secrets?|password|passwd|passphrase|credentials?)($|[^a-z])|` +
		`(^|[^a-z])((api|access|auth|secret)?(key|token)|keys|pwd|auth|authorization|signature|jwt|cookie)$`)
)

// isSecretMember reports whether a value of that name is a secret. A number whose name ends
// in "token" is an id or a count.
func isSecretMember(name string, v gjson.Result) bool {
	return isSecretName(name) && (v.Type != gjson.Number || !strings.HasSuffix(strings.ToLower(name), "token"))
}

func isSecretName(name string) bool {
	return secretMember.MatchString(strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2")))
}

// A memberValue is a string or a number in a JSON text.
type memberValue struct {
	from, to int
	text     string
}

// secretMembers returns the values, at any depth, whose names or whose parents' suggest a secret.
func secretMembers(v gjson.Result, isSecret bool) (found []memberValue) {
	if isSecret && (v.Type == gjson.String || v.Type == gjson.Number) {
		return []memberValue{{v.Index, v.Index + len(v.Raw), v.String()}}
	}
	if v.Type != gjson.JSON {
		return nil
	}
	for name, member := range v.ForEach {
		if name.Str != "properties" { // of a schema, where a name such as password describes an answer
			found = append(found, secretMembers(member, isSecret || isSecretMember(name.Str, member))...)
		}
	}
	return found
}

// HideMembers returns a JSON object with mask in place of each value whose name suggests a
// secret. Any other text is returned as it is.
func HideMembers(object, mask string) string {
	if !strings.HasPrefix(object, "{") || !gjson.Valid(object) {
		return object
	}
	for _, v := range slices.Backward(secretMembers(gjson.Parse(object), false)) {
		object = object[:v.from] + strconv.Quote(mask) + object[v.to:]
	}
	return object
}
