package workload_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	_ "github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/workload"
)

func TestFreshPrompts(t *testing.T) {
	seen := map[string]bool{}
	for words := 2; words < 200; words++ {
		text := workload.Fresh(workload.Filler(words))
		require.Regexp(t, `^\[\d{12}\] The`, text)
		require.Len(t, strings.Fields(text), words)
		seen[text[:14]] = true
	}
	assert.Len(t, seen, 198)
}

// tokenizers count a text with its chat template.
var tokenizers = map[string]func(text string) int{
	"by character": func(text string) int { return 20 + len(text) },
	"by word":      func(text string) int { return len(strings.Fields(text)) },
	"by piece": func(text string) (n int) {
		for word := range strings.FieldsSeq(text) {
			n += 1 + len(word)/6
		}
		return 9 + n
	},
}

// counter refuses a prompt of more than so many tokens.
func counter(tokenize func(string) int, context int) workload.Counter {
	return func(words int) (int, error) {
		if tokens := tokenize(workload.Fresh(workload.Filler(words))); tokens <= context {
			return tokens, nil
		}
		return 0, errors.New("too long")
	}
}

func TestNearFitsAContextThatHoldsTheLength(t *testing.T) {
	for name, tokenize := range tokenizers {
		for _, lengths := range [][]int{{256, 1024, 4096}, {16, 8192}, {64, 65, 131072}, {128}, {333}, {32768}} {
			longest := lengths[len(lengths)-1]
			count := counter(tokenize, longest+max(longest/100, 32))
			sizer := workload.Sizer{Count: count}
			for _, length := range lengths {
				size, err := sizer.Near(length)
				require.NoError(t, err, "%s, %v", name, lengths)
				tokens, _ := count(size.Words)
				least, _ := count(2)
				assert.Equal(t, tokens, size.Tokens)
				assert.InDelta(t, max(length, least), tokens, max(float64(length)/200, 6), "%s, %v", name, lengths)
			}
		}
	}
}

func TestAtLeastIsEnoughAndSendsOnlyShortPrompts(t *testing.T) {
	for name, tokenize := range tokenizers {
		for length := 1; length < 140000; length += 1 + length/16 {
			sizer := workload.Sizer{Count: counter(tokenize, 3000)}
			size, err := sizer.AtLeast(length)
			require.NoError(t, err)
			tokens := tokenize(workload.Fresh(workload.Filler(size.Words)))
			require.GreaterOrEqual(t, tokens, length, name)
			require.LessOrEqual(t, tokens, length+length/200+100, name)
		}
	}
}

func TestNearFindsATruncatingServer(t *testing.T) {
	for name, tokenize := range tokenizers {
		sizer := workload.Sizer{Count: counter(func(text string) int { return min(tokenize(text), 2048) }, 2048)}
		_, err := sizer.Near(1024)
		require.NoError(t, err, name)
		_, err = sizer.Near(4096)
		require.ErrorIs(t, err, workload.ErrTruncated, name)
		assert.ErrorContains(t, err, "counts 2048 tokens where 4096 were meant")
	}
}

func TestAWordIsATokenWhereCountsSayNothing(t *testing.T) {
	for _, always := range []int{0, 10} {
		sizer := workload.Sizer{Count: func(int) (int, error) { return always, nil }}
		for _, size := range []func(int) (baseline.Prompt, error){sizer.Near, sizer.AtLeast} {
			got, err := size(500)
			require.NoError(t, err)
			assert.Equal(t, baseline.Prompt{Words: 500}, got)
		}
	}
}

func TestARefusalEndsTheSizing(t *testing.T) {
	for _, context := range []int{0, 10, 400} {
		sizer := workload.Sizer{Count: counter(tokenizers["by word"], context)}
		_, err := sizer.Near(500)
		assert.EqualError(t, err, "too long")
	}
}
