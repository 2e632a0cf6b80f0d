package mockserver_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/tarebench/tare/mockserver"
)

func Example() {
	mock := mockserver.New(mockserver.Config{
		Text: mockserver.Schedule{First: 5 * time.Millisecond, Gap: time.Millisecond, Chunks: 3},
	})
	srv := httptest.NewServer(mock)
	defer srv.Close()

	resp, err := http.Post(srv.URL+"/v1/completions", "application/json",
		strings.NewReader(`{"model": "any", "prompt": "Hello.", "stream": true}`))
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)

	fmt.Println(strings.Count(string(body), `"tok "`), "chunks read,", len(mock.Records()[0].Sent), "in the book")
	// Output: 3 chunks read, 3 in the book
}
