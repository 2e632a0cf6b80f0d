package clients_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/mockserver"
)

func Example() {
	srv := httptest.NewServer(mockserver.New(mockserver.Config{}))
	defer srv.Close()

	client, err := clients.New("chat", clients.Config{URL: srv.URL, Model: mockserver.Model})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	call := client.Prepare(clients.Request{Prompt: "Count to three.", MaxTokens: 3})
	var rec clients.Record
	rec.Finish(call(context.Background(), &rec))

	ttft := rec.Outputs[0].Sub(rec.Origin())
	fmt.Println(rec.OK(), rec.OutputTokens(), ttft > 0)
	// Output: true 3 true
}
