package workload

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Baselines keep the server's count of a sample, so its words must stay those of earlier releases.
func TestVariedTextKeepsItsWords(t *testing.T) {
	random, words := seeded(3, 4), strings.Fields(vocabularyFile)
	for word := range strings.FieldsSeq(varied(100_000, 3, 4)) {
		require.Equal(t, words[random.IntN(len(words))], word)
	}
}
