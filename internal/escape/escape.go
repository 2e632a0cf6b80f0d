// Package escape keeps text from servers and users from being anything but text.
package escape

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line that a terminal shows literally. Control and
// formatting characters, line breaks among them, become visible escapes, as do
// the openings of CI workflow commands.
func Line(s string) string {
	var b strings.Builder
	for _, r := range strings.ToValidUTF8(s, "\uFFFD") {
		switch {
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\t':
			b.WriteByte(' ')
		case r < utf8.RuneSelf && unicode.IsControl(r):
			fmt.Fprintf(&b, `\x%02x`, r)
		case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	line := strings.ReplaceAll(b.String(), "##[", `#\x23[`)
	if rest, ok := strings.CutPrefix(strings.TrimSpace(line), "::"); ok && strings.Contains(rest, "::") {
		line = strings.Replace(line, "::", `:\x3a`, 1)
	}
	return line
}

// Cut shortens s to about limit bytes, between characters, and marks the cut.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "…"
}

// Bounded is Line for a page or a file that holds many runs, where one piece of text must stay short.
func Bounded(s string) string { return Line(Cut(s, 2000)) }

// CodeSpan returns s as a short code span of Markdown. Backslash escapes would not do: outside
// code, GitHub still makes links of addresses, @names and commit hashes.
func CodeSpan(s string) string {
	s = strings.TrimSpace(Line(Cut(s, 1000)))
	if s == "" {
		return "unknown"
	}
	// With no backtick inside, nothing can end the span early.
	return "`" + strings.ReplaceAll(s, "`", "'") + "`"
}

// Lines is Line for each line of s.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

var plainWord = regexp.MustCompile(`^[\w./:=,+-]+$`)

// ShellWord returns s as one word of a shell command.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
