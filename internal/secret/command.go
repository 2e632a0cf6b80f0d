package secret

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// valueName matches what comes before the value of an option or a variable, with any quote
	// that opens before it: --api-key x, --token=x, "HF_TOKEN=x", --env=HF_TOKEN=x.
	valueName = regexp.MustCompile(`(["']?)(?:\B(--?[\w-]+)[ \t]+|([\w-]+)=)`)
	shellWord = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)'|([^\s;&|'"-][^\s;&|'"]*))`)

	urlWord     = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+.-]*://[^\s'"]+`)
	keyLikeWord = regexp.MustCompile(`\b(sk[-_]|hf_|gh[ps]_)[\w-]{8,}|(?i:bearer) +([^\s'"]{8,})`)
	variable    = regexp.MustCompile(`\$\{?(\w+)`)

	secretEnding = regexp.MustCompile(`(?i)(token|password|secret|_key|_pass|_pat)_?\d*$`)
	switchOrPath = regexp.MustCompile(`(?i)^(true|false|none)$|^(~|\.\.?|/[\w.-]+)/`)
	smallNumber  = regexp.MustCompile(`^[\d.]{1,10}$`)
	base64Key    = regexp.MustCompile(`^/[A-Za-z0-9+/]{31,}=*$`)
)

// inCommand returns what looks like a secret in a shell command, and the values of the
// variables with secret names that it uses. A server may print them.
func inCommand(command string) (found []string) {
	for _, at := range valueName.FindAllStringIndex(command, -1) {
		m := valueName.FindStringSubmatch(command[at[0]:at[1]])
		if isSecretVariable(m[2] + m[3]) {
			found = append(found, valuesAt(command[at[1]:], m[1])...)
		}
	}
	for _, m := range variable.FindAllStringSubmatch(command, -1) {
		if isSecretVariable(m[1]) {
			found = append(found, os.Getenv(m[1]))
		}
	}
	for _, m := range keyLikeWord.FindAllString(command, -1) {
		found = append(found, m[strings.LastIndexByte(m, ' ')+1:])
	}
	for _, raw := range urlWord.FindAllString(command, -1) {
		found = append(found, inURL(raw, hasSecretName)...)
	}
	return slices.DeleteFunc(found, isHarmless)
}

func hasSecretName(v namedValue) bool { return secretName.MatchString(v.name) }

// valuesAt returns the word that rest begins with, and all up to the end of a quote that is open.
func valuesAt(rest, openQuote string) (values []string) {
	if m := shellWord.FindStringSubmatch(rest); m != nil {
		values = append(values, os.ExpandEnv(m[1]+m[3])+m[2])
	}
	if openQuote != "" {
		quoted, _, _ := strings.Cut(rest, openQuote)
		values = append(values, quoted, os.ExpandEnv(quoted))
	}
	return values
}

// inEnvironment returns the values of the variables with secret names, line by line, and the secrets
// of URLs. Nobody gave them to tare, so a short one or a number is taken for a setting.
func inEnvironment(environment []string) (found []string) {
	const shortest = 8
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case HasScheme(value) && !isSecretVariable(name):
			found = append(found, inURL(value, hasSecretName)...)
		case isSecretVariable(name) && !isHarmless(value):
			for line := range strings.Lines(value) {
				found = append(found, strings.TrimSpace(line))
			}
		}
	}
	return slices.DeleteFunc(found, func(value string) bool { return len(value) < shortest || smallNumber.MatchString(value) })
}

// isSecretVariable also knows names that run together, such as PGPASSWORD, and HF_TOKEN_2.
func isSecretVariable(name string) bool { return isSecretName(name) || secretEnding.MatchString(name) }

// isHarmless reports whether a value is a switch or a path. A key in Base64 may begin with a slash too.
func isHarmless(value string) bool {
	if filepath.IsAbs(value) {
		if _, err := os.Stat(value); err == nil {
			return true
		}
	}
	return switchOrPath.MatchString(value) && !base64Key.MatchString(value)
}
