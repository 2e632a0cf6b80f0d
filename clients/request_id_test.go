package clients

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachRequestHasAnIDOfItsOwnUnlessTheUserSetsOne(t *testing.T) {
	received := make(chan []string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { received <- r.Header.Values("X-Request-Id") }))
	defer server.Close()

	seen := map[string]bool{"": true}
	for _, pathway := range []string{"chat", "chat", "embeddings", "stt"} {
		rec := ask(open(t, pathway, server.URL, Config{}))
		assert.Equal(t, []string{rec.RequestID}, <-received, pathway)
		assert.False(t, seen[rec.RequestID], rec.RequestID)
		seen[rec.RequestID] = true
	}
	for value, want := range map[string][]string{"mine": {"mine"}, "": nil} {
		rec := ask(open(t, "chat", server.URL, Config{Headers: http.Header{"x-request-id": {value}}}))
		assert.Equal(t, want, <-received)
		assert.Empty(t, rec.RequestID)
	}
}
