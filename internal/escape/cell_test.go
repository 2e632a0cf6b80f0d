package escape

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCell(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+x": "'+x", "-2": "'-2", "@SUM(A1)": "'@SUM(A1)", "\t=x": "' =x", "＝x": "'＝x", "a;=x": "a;'=x",
		"\r=x": `\x0d=x`, "1234e56": "'1234e56", "007": "'007", "2026-01-02": "'2026-01-02", "1.10": "'1.10", "True": "'True",
		"9f3c2ab": "9f3c2ab", "v1.10": "v1.10", "a=b": "a=b", "llama-3": "llama-3", "": "",
	} {
		assert.Equal(t, want, Cell(text))
	}
}
