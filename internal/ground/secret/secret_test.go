package secret_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/ground/secret"
	_ "github.com/tarebench/tare/internal/ground/settings"
)

func TestSafeURL(t *testing.T) {
	for raw, want := range map[string]string{
		"":                          "",
		"http://h:8000/v1":          "http://h:8000/v1",
		"http://h/@cf/model":        "http://h/@cf/model",
		"http://u:pw@h/v1":          "http://u:xxxxx@h/v1",
		"http://token@h":            "http://xxxxx@h",
		"http://token:@h":           "http://xxxxx:@h",
		"u:pw@h:8000":               "u:xxxxx@h:8000",
		"http://u:p/w@x%zz@h":       "http://u:xxxxx@h",
		"http://u:p#w@h":            "http://u:xxxxx",
		"http://h/?key=a&v=1&b&c=":  "http://h/?key=xxxxx&v=xxxxx&xxxxx&c=",
		"http://h:1/?key=half@half": "http://h:xxxxx",
	} {
		assert.Equal(t, want, secret.SafeURL(raw), raw)
	}
}

func TestSecretsAreHidden(t *testing.T) {
	hider := secret.NewHider([]string{"key", "key/a b<"})
	for _, form := range []string{"key", "key/a b<", `key\/a b<`, `key/a b\u003c`, "key%2Fa+b%3C", "key%2Fa%20b%3C"} {
		assert.Equal(t, "([hidden])", hider.Hide("("+form+")"))
	}
	hider = secret.NewHider([]string{"key/a b<"})
	assert.Equal(t, "bad [hidden]", hider.HideTruncated("bad key%2F"))
	assert.Equal(t, "a tweak", hider.HideTruncated("a tweak"))
}
