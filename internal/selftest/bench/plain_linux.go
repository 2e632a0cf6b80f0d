package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/tarebench/tare/clients"
)

// plainClient is a careful client on net/http. It keeps its connections, builds a request before
// it stamps it, and stamps a line before it parses it.
func plainClient(url string) clients.Client {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: math.MaxInt32}}
	return clients.Func(func(ctx context.Context, req clients.Request, rec *clients.Record) error {
		body := fmt.Sprintf(`{"model":"m","stream":true,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":%q}]}`, req.Prompt)
		post, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))
		if err != nil {
			return err
		}
		post.Header.Set("Content-Type", "application/json")
		post.Header.Set(clients.IDHeader, strconv.Itoa(req.ID))
		rec.MarkSent()
		resp, err := client.Do(post)
		if err != nil {
			return err
		}
		defer resp.Body.Close()

		lines := bufio.NewScanner(resp.Body)
		for lines.Scan() {
			data, isEvent := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
			if !isEvent {
				continue
			}
			rec.MarkOutput()
			if !hasOutput(data) {
				rec.Outputs = rec.Outputs[:len(rec.Outputs)-1]
			}
		}
		return lines.Err()
	})
}

func hasOutput(data []byte) bool {
	var chunk struct {
		Choices []struct{ Delta struct{ Content string } }
	}
	return json.Unmarshal(data, &chunk) == nil && len(chunk.Choices) > 0 && chunk.Choices[0].Delta.Content != ""
}
