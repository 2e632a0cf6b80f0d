package clients

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serveUnder serves chat, and perhaps a list of models, directly under root.
func serveUnder(t *testing.T, root string, lists bool) (url string) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+root+"/chat/completions", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, tokenEvent+doneEvent) })
	if lists {
		mux.HandleFunc("GET "+root+"/models", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":[{"id":"m"}]}`) })
	}
	srv := httptest.NewServer(mux)
	t.Cleanup(srv.Close)
	return srv.URL
}

func TestBasePathsNeedNoList(t *testing.T) {
	for given, root := range map[string]string{
		"": "/v1", "/v1": "/v1", "/llm": "/llm/v1", "/v2/id/openai": "/v2/id/openai/v1", "/realtime": "/realtime/v1",
		"/v1beta/openai": "/v1beta/openai", "/api/paas/v4": "/api/paas/v4", "/api/v3": "/api/v3", "/v1/openai": "/v1/openai",
		"/openai/deployments/gpt": "/openai/deployments/gpt",
		"/chat/completions":       "", "/api/chat/completions": "/api", "/v1/completions": "/v1", "/v1/audio/speech/stream": "/v1",
	} {
		url := serveUnder(t, root, false)
		for _, path := range []string{given, given + "/", given + "?api-version=2024-10-21", root + "/chat/completions"} {
			c := open(t, "chat", url+path, Config{})
			listing, err := c.List(t.Context())
			assert.ErrorContains(t, err, "http 404: GET "+root+"/models: ", path)
			assert.Equal(t, root+"/models", listing.Path, path)
			assert.Equal(t, root+"/chat/completions", c.Path(), path)
			assert.Empty(t, ask(c).Error, path)
		}
	}
}

func TestListFindsTheOtherRoot(t *testing.T) {
	for given, root := range map[string]string{"": "", "/api": "/api", "/v1/account/gateway": "/v1/account/gateway", "/api/v2": "/api/v2/v1"} {
		lister := open(t, "chat", serveUnder(t, root, true)+given+"?a=b", Config{})
		listing, err := lister.List(t.Context())
		require.NoError(t, err, given)
		assert.Equal(t, root+"/models", listing.Path)
		assert.Empty(t, ask(lister).Error, given)
		assert.Contains(t, lister.URL(), "?a=b")
		assert.Empty(t, ask(open(t, "chat", lister.URL(), Config{})).Error, given)
	}
}

func TestAPageIsNoListOfModels(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/models", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	srv := httptest.NewServer(mux)
	defer srv.Close()
	c := open(t, "chat", srv.URL, Config{})
	_, err := c.List(t.Context())
	assert.ErrorContains(t, err, "GET /v1/models")
	assert.Equal(t, "/v1/chat/completions", c.Path())
}

func TestAWrongPathIsShownWithoutSecrets(t *testing.T) {
	const key = "zq9Xw-0123456789abcdef"
	for _, status := range []string{"404", "405"} {
		url := serveAnswer(t, "HTTP/1.0 "+status+" X\r\n\r\nno") + "/" + key + "/v3?token=other"
		assert.Equal(t, "http "+status+": POST /[hidden]/v3/chat/completions: no", ask(open(t, "chat", url, Config{APIKey: key})).Error)
		assert.Equal(t, "http "+status+": GET /[hidden]/v3/realtime: no", ask(open(t, "stt", url, Config{APIKey: key})).Error)
	}
}

func TestAListing(t *testing.T) {
	const models = `[{"id":"a","owned_by":"vllm","max_model_len":4096},{"id":"b","context_window":8192},{"id":"c","context_length":1e99},{"id":7}]`
	for _, body := range []string{models, `{"data":` + models + `}`} {
		listing, err := open(t, "chat", serveAnswer(t, "HTTP/1.0 200 OK\r\nServer: uvicorn\r\n\r\n"+body), Config{}).List(t.Context())
		require.NoError(t, err)
		assert.Equal(t, Listing{"/v1/models", "uvicorn", []Model{{"a", "vllm", 4096}, {"b", "", 8192}, {"c", "", 0}}}, listing)
	}
}
