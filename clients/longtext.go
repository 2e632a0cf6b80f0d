package clients

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"strconv"
	"unicode/utf8"
	"unsafe"
)

// A conversation sends its earlier turns again and again, and a turn may be due as soon as the answer before it ends.
// So a long text that JSON takes as it is goes through no encoder: a mark stands for it until the request is written.

// longText is the size from which that saves time.
const longText = 1 << 10

// textMark is in no other text. It stands before and after the number of one.
var textMark = rand.Text()

// longTexts holds those that marks stand for.
type longTexts []string

// mark returns what is to be encoded in the place of a text.
func (l *longTexts) mark(text string) string {
	if len(text) < longText || !needsNoEscape(text) {
		return text
	}
	*l = append(*l, text)
	return textMark + strconv.Itoa(len(*l)-1) + textMark
}

// markAll returns a request with marks in the place of its long texts.
func markAll(req Request) Request {
	req.long = new(longTexts)
	req.Prompt = req.long.mark(req.Prompt)
	if req.history != nil {
		history := make([]Message, len(*req.history))
		for i, m := range *req.history {
			history[i] = Message{m.Role, req.long.mark(m.Content)}
		}
		req.history = &history
	}
	return req
}

// splice returns a body in pieces, with the texts in the place of their marks. The pieces must not be changed.
func (l *longTexts) splice(body []byte) [][]byte {
	if l == nil || len(*l) == 0 {
		return [][]byte{body}
	}
	pieces := bytes.Split(body, []byte(textMark))
	for i := 1; i < len(pieces); i += 2 {
		n, _ := strconv.Atoi(view(pieces[i])) // mark wrote it
		pieces[i] = bytesOf((*l)[n])
	}
	return pieces
}

// bytesOf is the inverse of view.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// needsNoEscape is isPlain for valid UTF-8, eight bytes at a time.
func needsNoEscape(text string) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	var found uint64
	rest := bytesOf(text)
	for ; len(rest) >= 8 && found&highs == 0; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		quotes, slashes := word^('"'*ones), word^('\\'*ones)
		found = ((word - ' '*ones) | (quotes - ones) | (slashes - ones)) &^ word // a byte under 128 that borrows is one of those
	}
	return found&highs == 0 && isPlain(view(rest)) && utf8.ValidString(text)
}
