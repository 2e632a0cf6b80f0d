package settings

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSecrets(t *testing.T) {
	g := Gates{
		APIKey:  "sk-abc",
		Headers: http.Header{"Authorization": {"Bearer tok"}, "X-Empty": {""}},
		URL:     "http://u:p%40ss@localhost",
		Against: "http://localhost/?v=1&api_key=a%2Bb&x=0123456789abcdef",
	}
	assert.Equal(t, []string{"0123456789abcdef", "Bearer tok", "dTpwQHNz", "p%40ss", "sk-abc", "a%2Bb", "p@ss", "a+b", "tok"}, g.Secrets().Find())

	shown := fmt.Sprint(Values(g))
	for _, secret := range []string{"0123456789abcdef", "Bearer", "p%40ss", "sk-abc", "a%2Bb"} {
		assert.NotContains(t, shown, secret)
	}
	assert.Contains(t, shown, "Authorization: xxxxx")
	assert.Empty(t, Defaults[Gates]().Secrets().Find())
}

func TestErrorsShowNoSecret(t *testing.T) {
	for _, text := range []string{
		`api_key: "hunter2\nx"`, "api_key: *hunter2", "api_key: [hunter2]", "api_key:hunter2", "{api_key:hunter2}",
		"apikey: hunter2", "api_key: \"hunter2", "api_key: @hunter2",
		"headers: hunter2", "headers: Bearer hunter2", `headers: {X: "hunter2\0"}`, "headers: {Authorization:hunter2}",
		"headers: {Bearer hunter2: x}", `headers: '{"X": "hunter2"'`, "headers: {X: {hunter2: 1}}",
		"url: u:hunter2@localhost", "url: http://u:hunter2%@localhost", "url: http://u:hunter2/@localhost", "url: ftp://localhost?key=hunter2",
		"via: http://u:hunter2@localhost", "mock_addr: u:hunter2@localhost",
		"sweep: api_key=hunter2,b", "sweep: url=http://u:hunter2@localhost", "sweep: url=http://u:hunter2,x@localhost", "sweep: api_key:hunter2",
	} {
		_, err := loadText[Gates](t, text)
		if assert.Error(t, err, text) {
			assert.NotContains(t, err.Error(), "hunter2", text)
		}
	}
}

func TestKeyLosesItsTrailingNewline(t *testing.T) {
	cleanEnv(t)
	t.Setenv("TARE_API_KEY", "sk-abc\r\n")
	g, err := loadWith[Gates](nil)
	require.NoError(t, err)
	assert.Equal(t, "sk-abc", g.APIKey)
}
