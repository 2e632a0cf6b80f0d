package escape_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/escape"
	_ "github.com/tarebench/tare/internal/settings"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"naïve 日本":           "naïve 日本",
		"a\r\nb\tc":          `a\x0d\nb c`,
		"\x1b[2J\u009b":      `\x1b[2J\u009b`,
		"a\u202eb\u2028\xff": `a\u202eb\u2028` + "\uFFFD",
		"##[error]x":         `#\x23[error]x`,
		" ::error::x":        ` :\x3aerror::x`,
		"::1":                "::1",
	} {
		assert.Equal(t, want, escape.Line(text))
		assert.Equal(t, want, escape.Line(want), "a second pass changes nothing")
	}
}

func TestCutKeepsCharactersWhole(t *testing.T) {
	assert.Equal(t, "日本", escape.Cut("日本", 6))
	assert.Equal(t, "日…", escape.Cut("日本", 5))
	assert.Equal(t, "…", escape.Cut("日本", 0))
}
