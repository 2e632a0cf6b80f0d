package clients_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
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

func ExampleRequest_With() {
	srv := httptest.NewServer(mockserver.New(mockserver.Config{}))
	defer srv.Close()
	client, err := clients.New("messages", clients.Config{URL: srv.URL, Model: mockserver.Model, WholeAnswers: true})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))); err != nil {
		panic(err)
	}
	req := clients.Request{Prompt: "What is this?", MaxTokens: 3}.With(clients.Image{MediaType: "image/png", Data: picture.Bytes()})
	var rec clients.Record
	rec.Finish(client.Prepare(req)(context.Background(), &rec))

	fmt.Println(rec.OK(), rec.Whole, rec.OutputTokens())
	// Output: true true 3
}
