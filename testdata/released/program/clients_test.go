package program_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/mockserver"
)

var (
	_ clients.Client    = (*clients.Builtin)(nil)
	_ clients.Connector = (*clients.Builtin)(nil)
	_ error             = &clients.Error{Cause: clients.CauseServer, Status: 500, Text: "broken"}
)

func listen(t *testing.T, cfg mockserver.Config) *mockserver.Server {
	server, err := mockserver.Listen(cfg)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return server
}

func ownClient(url string) clients.Client {
	return clients.Func(func(ctx context.Context, req clients.Request, rec *clients.Record) error {
		body := fmt.Sprintf(`{"model":"m","stream":true,"messages":[{"role":"user","content":%q}]}`, req.Prompt)
		post, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))
		if err != nil {
			return err
		}
		post.Header.Set("Content-Type", "application/json")
		post.Header.Set(clients.IDHeader, strconv.Itoa(req.ID))
		rec.MarkSent()
		resp, err := http.DefaultClient.Do(post)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		lines := bufio.NewScanner(resp.Body)
		for lines.Scan() {
			if strings.Contains(lines.Text(), `"content"`) {
				rec.MarkOutput()
			}
		}
		return lines.Err()
	})
}

func request(id int) clients.Request {
	return clients.Request{ID: id, Prompt: "one two three", MaxTokens: 2}
}

func TestEveryPathway(t *testing.T) {
	schedule := mockserver.Schedule{First: time.Millisecond, Gap: time.Millisecond, Chunks: 2}
	server := listen(t, mockserver.Config{Text: schedule, TTS: schedule, STT: schedule})
	for name, kind := range map[string]clients.Kind{
		"chat": clients.Text, "completions": clients.Text, "stt": clients.Transcript,
		"tts": clients.Speech, "realtime_tts": clients.Speech, "vajra_tts_stream": clients.Speech,
	} {
		pathway, err := clients.Find(name)
		require.NoError(t, err)
		assert.Equal(t, kind, pathway.Kind)

		client, err := clients.New(name, clients.Config{
			URL: server.URL, Model: mockserver.Model, Pinned: true, SegmentWords: 2, SegmentGap: time.Millisecond,
			Audio: clients.Tone(10*time.Millisecond, 16000), SampleRate: 16000, SegmentBytes: 160,
		})
		require.NoError(t, err)
		t.Cleanup(client.Close)
		records := load.Run(t.Context(), client, load.Plan{Requests: 2, Request: request, Concurrency: 2, Timeout: time.Minute})
		require.Len(t, records, 2)
		for _, rec := range records {
			require.True(t, rec.OK(), "%s: %s", name, rec.Error)
			var last clients.Stamp = rec.Outputs[len(rec.Outputs)-1]
			assert.Equal(t, last, rec.Origin().Add(last.Sub(rec.Origin())))
		}
	}
	assert.Len(t, server.Records(), 12)
	assert.GreaterOrEqual(t, len(clients.Pathways()), 6)
}

func TestOpenLoopOnAHandler(t *testing.T) {
	var handler *mockserver.Handler = mockserver.New(mockserver.Config{Only: "chat"})
	server := httptest.NewServer(handler)
	defer server.Close()
	for _, arrivals := range [][]time.Duration{load.Constant(3, 500), load.Poisson(3, 500, 1)} {
		records := load.Run(t.Context(), ownClient(server.URL), load.Plan{Requests: 3, Request: request, Arrivals: arrivals})
		assert.True(t, records[2].OpenLoop)
	}
	assert.Len(t, handler.Records(), 3, "one for each id")
}

func TestMockInItsOwnProcess(t *testing.T) {
	process, err := mockserver.Start(t.Context(), mockserver.Config{Streams: 1})
	require.NoError(t, err)
	defer process.Close()
	client, err := clients.New("chat", clients.Config{URL: process.URL, Model: mockserver.Model, SendID: true})
	require.NoError(t, err)
	defer client.Close()
	models, err := client.Models(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{mockserver.Model}, models)

	var call clients.Call = client.Prepare(request(7))
	rec := clients.Record{ID: 7}
	rec.Finish(call(t.Context(), &rec))
	assert.Equal(t, 2, rec.OutputTokens())
	book, err := process.Records(t.Context())
	require.NoError(t, err)
	require.Len(t, book, 1)
	assert.Equal(t, 7, book[0].ID)
}
