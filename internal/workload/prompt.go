package workload

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// textVersion names the built-in text in baselines. A change of the text or of the
// tag changes the work, and must change this.
const textVersion = "1"

var filler = strings.Fields(`The keeper of the old weighing house set an empty pan on the scale each
morning and moved a small brass weight until the beam lay level. Only then did
she open the door to the farmers, who came with wool, salt, apples and grain,
and who trusted her numbers because they had all seen her check the scale first.`)

// Fresh puts a random tag of fixed width at the very start of text, so that no
// prefix cache has seen more of it than a chat template. Digits are counted alike
// by most tokenizers, whichever they are.
func Fresh(text string) string { return tagText(rand.Uint64()) + text }

func tagText(tag uint64) string { return fmt.Sprintf("[%012d] ", tag%1e12) }

// Filler returns built-in text that is the given number of words long once it is
// Fresh, and has at least one word.
func Filler(words int) string {
	var b strings.Builder
	for i := range max(words-1, 1) {
		if i > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(filler[i%len(filler)])
	}
	return b.String()
}
