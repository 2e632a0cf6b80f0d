package clients

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryPathwayHasTheTraitsOfItsKind(t *testing.T) {
	for _, p := range Pathways() {
		assert.NotZero(t, p.Traits, "%s needs a row in traits", p.Name)
	}
}
