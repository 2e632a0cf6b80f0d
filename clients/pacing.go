package clients

import (
	"cmp"
	"time"
	"unicode"
)

// paceText cuts text into timed input messages. Segment j is due j+1 gaps after
// the opening, and the closing message follows the last at once.
func (c *Builtin) paceText(text string, wrap func(string) []byte, closing []byte) ([]segment, segment) {
	gap := cmp.Or(c.cfg.SegmentGap, 80*time.Millisecond)
	var input []segment
	for j, part := range splitWords(text, cmp.Or(c.cfg.SegmentWords, 4)) {
		input = append(input, segment{time.Duration(j+1) * gap, wrap(part)})
	}
	return input, segment{time.Duration(len(input)) * gap, closing}
}

// splitWords groups the words of text n at a time. Each word keeps the white
// space after it, so the parts add up to text exactly.
func splitWords(text string, n int) (parts []string) {
	start, words, inWord := 0, 0, false
	for i, r := range text {
		begins := !inWord && !unicode.IsSpace(r)
		if inWord = !unicode.IsSpace(r); !begins {
			continue
		}
		if words == n {
			parts, start, words = append(parts, text[start:i]), i, 0
		}
		words++
	}
	if start < len(text) {
		parts = append(parts, text[start:])
	}
	return parts
}
