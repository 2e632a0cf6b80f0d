package secret

import (
	"os"
	"regexp"
	"strings"
)

var (
	// namedWord matches the value of an option or a variable: --api-key x, --token=x, HF_TOKEN=x.
	namedWord = regexp.MustCompile(`(?:^|\s)(?:(--?[\w-]+)[ \t]+|([\w-]+)=)(?:"([^"]*)"|'([^']*)'|([^\s;&|'"-][^\s;&|'"]*))`)

	urlWord     = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+.-]*://[^\s'"]+`)
	keyLikeWord = regexp.MustCompile(`\b(sk[-_]|hf_|gh[ps]_)[\w-]{8,}|(?i:bearer) +([^\s'"]{8,})`)
	variable    = regexp.MustCompile(`\$\{?(\w+)`)
)

// inCommand returns what looks like a secret in a shell command, and the values of the
// variables with secret names that it uses. A server may print them.
func inCommand(command string) (found []string) {
	for _, m := range namedWord.FindAllStringSubmatch(command, -1) {
		if isSecretName(m[1] + m[2]) {
			found = append(found, os.ExpandEnv(m[3]+m[5])+m[4])
		}
	}
	for _, m := range variable.FindAllStringSubmatch(command, -1) {
		if isSecretName(m[1]) {
			found = append(found, os.Getenv(m[1]))
		}
	}
	for _, m := range keyLikeWord.FindAllString(command, -1) {
		found = append(found, m[strings.LastIndexByte(m, ' ')+1:])
	}
	for _, raw := range urlWord.FindAllString(command, -1) {
		found = append(found, inURL(raw, func(v namedValue) bool { return secretName.MatchString(v.name) })...)
	}
	return found
}
