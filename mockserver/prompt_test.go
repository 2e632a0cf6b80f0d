package mockserver

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func askWith(h *Handler, path, members string) (status int, body string) {
	w := serve(h, http.MethodPost, "/v1/"+path, `{"model":"m",`+members+`}`, "Anthropic-Version", "2023-06-01")
	return w.Code, w.Body.String()
}

func TestPromptsThatAreNotText(t *testing.T) {
	const chat, user = "chat/completions", `"max_tokens":1,"messages":[{"role":"user","content":[%s]}]`
	const image = `{"type":"image","source":{"type":"base64","data":"AA=="}}`
	for _, c := range []struct {
		path, members string
		tokens        int
	}{
		{"completions", `"prompt":[5,6,7]`, 3},
		{"completions", `"prompt":[[5,6,7]]`, 3},
		{"completions", `"prompt":["a b"]`, 2},
		{"embeddings", `"input":[5,6,7]`, 3},
		{"embeddings", `"input":[[5,6,7],[8]]`, 4},
		{chat, fmt.Sprintf(user, `{"type":"image_url","image_url":{"url":"data:image/png;base64,AA=="}}`), 256},
		{chat, fmt.Sprintf(user, `{"type":"text","text":"a"},{"type":"input_audio","input_audio":{"data":"AA=="}},{"type":"text","text":"b"}`), 258},
		{chat, `"messages":[{"role":"assistant","content":null,"tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{}"}}]}]`, 2},
		{chat, `"messages":[{"role":"tool","tool_call_id":"c","content":"a b"}]`, 2},
		{"responses", `"input":[{"role":"user","content":[{"type":"input_image","image_url":"data:,"}]}]`, 256},
		{"responses", `"input":[{"type":"function_call","name":"f","arguments":"{}"},{"type":"function_call_output","output":"a b"}]`, 4},
		{"responses", `"input":[{"type":"function_call_output","output":[{"type":"input_image","file_id":"f"}]}]`, 256},
		{"responses", `"input":[{"type":"item_reference","id":"i"}]`, 1},
		{"messages", fmt.Sprintf(user, image), 256},
		{"messages", fmt.Sprintf(user, `{"type":"tool_result","tool_use_id":"c","content":"a b"}`), 2},
		{"messages", fmt.Sprintf(user, `{"type":"tool_result","tool_use_id":"c","content":[`+image+`]}`), 256},
		{"messages", fmt.Sprintf(user, `{"type":"tool_result","tool_use_id":"c"}`), 1},
		{"messages", fmt.Sprintf(user, `{"type":"tool_use","name":"f","input":{"city":"New York"}}`), 3},
	} {
		for _, engine := range []*Engine{nil, {}} {
			_, body := askWith(New(Config{PortableClock: true, Engine: engine}), c.path, c.members)
			assert.Regexp(t, fmt.Sprintf(`"(prompt|input)_tokens":%d,`, c.tokens), body, c.members)
		}
	}
	for _, members := range []string{`"prompt":[]`, `"prompt":[-1]`, `"prompt":[1,"a"]`, `"prompt":7`, `"prompt":["a","b"]`} {
		status, _ := askWith(New(Config{}), "completions", members)
		assert.Equal(t, http.StatusBadRequest, status, members)
	}
}

func TestTheEngineCachesAnImageByItsContent(t *testing.T) {
	h := New(Config{PortableClock: true, Engine: new(Engine)})
	for _, c := range []struct {
		url    string
		cached int
	}{{"a", 0}, {"b", 0}, {"a", mediumTokens - 1}} {
		_, body := askWith(h, "chat/completions", `"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"`+c.url+`"}}]}]`)
		assert.Contains(t, body, fmt.Sprintf(`"cached_tokens":%d}`, c.cached))
	}
}
