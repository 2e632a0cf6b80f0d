package fidelity_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity"
)

// myClient is a chat client on net/http, with the three lines that the preflight needs.
func myClient(url string) clients.Client {
	return clients.Func(func(ctx context.Context, req clients.Request, rec *clients.Record) error {
		body := fmt.Sprintf(`{"model":"m","stream":true,"messages":[{"role":"user","content":%q}]}`, req.Prompt)
		post, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))
		if err != nil {
			return err
		}
		post.Header.Set("Content-Type", "application/json")
		post.Header.Set(clients.IDHeader, strconv.Itoa(req.ID)) // 1: the id joins the two books

		rec.MarkSent() // 2: just before the write
		resp, err := http.DefaultClient.Do(post)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		lines := bufio.NewScanner(resp.Body)
		for lines.Scan() {
			if strings.Contains(lines.Text(), `"content"`) {
				rec.MarkOutput() // 3: as each chunk arrives
			}
		}
		return lines.Err()
	})
}

// In a test, fidelity.PreflightClient(t, fidelity.Settings(t), "chat", myClient) does
// all this, and reports to t.
func ExampleMeasure_ownClient() {
	cfg := fidelity.Defaults()
	cfg.Concurrency, cfg.NumSessions, cfg.Warmup = 2, 4, false
	cfg.Text.NumResponseChunks, cfg.Text.ServerTTFC, cfg.Text.ServerTPOC = 3, 10*time.Millisecond, time.Millisecond

	r := fidelity.Judge(fidelity.Measure(context.Background(), cfg, "chat", myClient))
	fmt.Println(r.Requests.Pairing.Paired, "requests paired,", r.Metrics["response_delivery_ms"].N, "chunks timed")
	// Output: 4 requests paired, 12 chunks timed
}
