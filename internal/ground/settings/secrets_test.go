package settings

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
		assert.Equal(t, want, SafeURL(raw), raw)
	}
}

func TestSecrets(t *testing.T) {
	g := Gates{
		APIKey:  "sk-abc",
		Headers: http.Header{"Authorization": {"Bearer tok"}, "X-Empty": {""}},
		URL:     "http://u:p%40ss@localhost",
		Against: "http://localhost/?v=1&api_key=a%2Bb&x=0123456789abcdef",
	}
	assert.Equal(t, []string{"0123456789abcdef", "Bearer tok", "dTpwQHNz", "p%40ss", "sk-abc", "a%2Bb", "p@ss", "a+b", "tok"}, Secrets(g))

	shown := fmt.Sprint(Values(g))
	for _, secret := range []string{"0123456789abcdef", "Bearer", "p%40ss", "sk-abc", "a%2Bb"} {
		assert.NotContains(t, shown, secret)
	}
	assert.Contains(t, shown, "Authorization: xxxxx")
	assert.Empty(t, Secrets(Defaults[Gates]()))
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
	g, err := LoadWith[Gates](nil)
	require.NoError(t, err)
	assert.Equal(t, "sk-abc", g.APIKey)
}
