package target

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/secret"
)

func TestTheEnvironmentDoesNotChangeAKey(t *testing.T) {
	t.Setenv("DEPLOY_KEY", "production")
	c := &Conn{Model: "production-8b", hider: secret.NewHider(nil)}
	key, _ := c.Key()
	assert.Equal(t, map[string]string{"model": "production-8b"}, key)
}
