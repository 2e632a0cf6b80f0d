package secret_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/internal/secret"
	_ "github.com/tarebench/tare/internal/settings"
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

func TestSecretMembers(t *testing.T) {
	for name, isSecret := range map[string]bool{
		"key": true, "api_key": true, "apiKey": true, "X-API-KEY": true, "accessToken": true, "token": true, "client_secret": true,
		"secret_value": true, "password": true, "Authorization": true, "aws_secret_access_key": true,
		"max_tokens": false, "top_k": false, "stop_token_ids": false, "monkey": false, "keyword": false, "author": false,
	} {
		body := fmt.Sprintf(`{"a":{"b":[{%q:"hunter2"}]},"z":1}`, name)
		want := body
		if isSecret {
			want = strings.Replace(body, "hunter2", "xxxxx", 1)
		}
		assert.Equal(t, want, secret.HideMembers(body, secret.Masked))
	}
	assert.Equal(t, `{"auth":{"user":"*","ids":["*","*"],"on":true},"eos_token":2,"password":"*"}`,
		secret.HideMembers(`{"auth":{"user":"me","ids":["a","b"],"on":true},"eos_token":2,"password":1234}`, "*"))
	const schema = `{"schema":{"properties":{"password":{"type":"string"}}}}`
	assert.Equal(t, schema, secret.HideMembers(schema, "*"))
}

func TestAKeyInThePath(t *testing.T) {
	known := secret.Sources{APIKey: "hunter2", Headers: http.Header{"X-Priority": {"1"}}}
	assert.Equal(t, "http://h1/botxxxxx/v1", known.SafeURL("http://h1/bothunter2/v1"))
	assert.Equal(t, "http://h/xxxxx/v1", secret.SafeURL("http://h/sk-0123456789/v1"))
	assert.Equal(t, "http://h/token/xxxxx/v1", secret.SafeURL("http://h/token/0123456789/v1"))
	assert.Equal(t, "http://h/openai/deployments/gpt-4o-mini", secret.SafeURL("http://h/openai/deployments/gpt-4o-mini"))
}

func TestSecretsOfACommand(t *testing.T) {
	for _, command := range []string{
		`HF_TOKEN=hunter2 serve`, `env "HF_TOKEN=hunter2" serve`, `env 'A=1' 'HF_TOKEN=hunter2' serve`, `run --env=HF_TOKEN=hunter2 image`,
		`run -e HF_TOKEN=hunter2 image`, `run -e "HF_TOKEN=hunter2"`, `export HF_TOKEN='hunter2'; serve`, `true;HF_TOKEN="hunter2" serve`,
		`serve -v --api-key hunter2`, `serve --api-key=hunter2`, `sh -c "PGPASSWORD=hunter2 serve"`, `srun --export=ALL,HF_TOKEN=hunter2 serve`,
	} {
		assert.Contains(t, secret.Sources{Commands: []string{command}}.Find(), "hunter2", command)
	}
	const harmless = `TOKENIZERS_PARALLELISM=false MAX_TOKENS=4096 USE_AUTH=true serve --ssl-key /etc/tls/key.pem --max-tokens 4096`
	assert.Empty(t, secret.Sources{Commands: []string{harmless}}.Find())
}

func TestSecretsOfTheEnvironment(t *testing.T) {
	for variable, isSecret := range map[string]bool{
		"HF_TOKEN=correct-horse": true, "HF_TOKEN_2=correct-horse": true, "PGPASSWORD=correct-horse": true, "VLLM_API_KEY=correct horse": true, "DB_PASS=/correct-horse": true,
		"AWS_SECRET_ACCESS_KEY=/JalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY": true,
		"NOTE=hf_abcdefghij0123456789":                                   true, "NOTE=sk-proj-0123456789abcdef": true, "NOTE=ghp_abcdefghij0123456789": true,
		"TOKENIZERS_PARALLELISM=false": false, "MAX_TOKENS=40960000": false, "BOS_TOKEN=128000000": false, "API_KEY=EMPTY": false,
		"SSL_KEY=./keys/server.pem": false, "NOTE=hf_hub_download": false, "NOTE=task-0123456789abcdef": false,
	} {
		t.Run(variable, func(t *testing.T) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
			want := value
			if isSecret {
				want = secret.Hidden
			}
			assert.Equal(t, "("+want+")", secret.NewHider(nil).Hide("("+value+")"))
			assert.Equal(t, value, secret.Sources{}.Mask(value), "settings do not depend on the environment")
		})
	}
}

func TestAKeyThatTareWasNeverGivenIsHiddenByItsName(t *testing.T) {
	hider := secret.NewHider(nil)
	for _, said := range []string{"VLLM_API_KEY=9f8e7d6c5b", "args: {'api_key': ['9f8e7d6c5b']}", `"password": "9f8e7d6c5b"`, "Authorization=Bearer 9f8e7d6c5b"} {
		assert.Equal(t, strings.Replace(said, "9f8e7d6c5b", secret.Hidden, 1), hider.Hide(said))
	}
	for _, said := range []string{"EOS token = 128009 '<|eot_id|>'", "bos_token_id: 12800000", "api_key=None", "SSL_KEY=/etc/ssl/server.pem", "Invalid API key: unauthorized"} {
		assert.Equal(t, said, hider.Hide(said))
	}
}
