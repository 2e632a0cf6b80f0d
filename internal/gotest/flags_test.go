package gotest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPatternIsSplitAsGoTestDoes(t *testing.T) {
	for pattern, want := range map[string][][]string{
		"":                  {{""}},
		"TestA/cold|warm":   {{"TestA", "cold"}, {"warm"}},
		"TestA/(cold|warm)": {{"TestA", "(cold|warm)"}},
		`[/|(]a\/b/c`:       {{`[/|(]a\/b`, "c"}},
	} {
		assert.Equal(t, want, alternatives(pattern), pattern)
	}
}
