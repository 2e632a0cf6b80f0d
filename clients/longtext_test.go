package clients

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryByteThatNeedsAnEscapeIsFound(t *testing.T) {
	for _, around := range []string{"a", " ", "#", "é"} {
		for at := range 20 {
			for b := range 256 {
				text := strings.Repeat(around, at) + string([]byte{byte(b)}) + strings.Repeat(around, 19-at)
				require.Equal(t, isPlain(text) && utf8.ValidString(text), needsNoEscape(text), "%q", text)
			}
		}
	}
}

func TestLongTextsAreSentAsTheyAre(t *testing.T) {
	plain, quoted := strings.Repeat("<é> ", longText), strings.Repeat("\"a\"\n", longText)
	history := []Message{{"system", plain}, {"user", quoted}, {"assistant", "short"}}
	req := markAll(Request{Prompt: plain + "!"}.After(history...))
	assert.Len(t, *req.long, 2)

	var sent []Message
	require.NoError(t, json.Unmarshal(slices.Concat(req.long.splice(encode(append(req.History(), Message{"user", req.Prompt})))...), &sent))
	assert.Equal(t, append(history, Message{"user", plain + "!"}), sent)
}
