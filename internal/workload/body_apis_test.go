package workload

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/dataset"
)

func TestTheTagOpensWhatEachAPIReadsFirst(t *testing.T) {
	for _, c := range []struct{ pathway, body, want string }{
		{"responses", `{"prompt":"a"}`, `{"input":"T a"}`},
		{"responses", `{"input":"a","instructions":"s"}`, `{"input":"a","instructions":"T s"}`},
		{"responses", `{"input":[{"role":"user","content":[{"type":"input_image"}]}]}`, `{"input":[{"role":"user","content":[{"type":"input_text","text":"T "},{"type":"input_image"}]}]}`},
		{"responses", `{"input":[{"type":"function_call"}]}`, `{"input":[{"role":"user","content":"T "},{"type":"function_call"}]}`},
		{"messages", `{"prompt":"a"}`, `{"messages":[{"role":"user","content":"T a"}]}`},
		{"messages", `{"system":[{"text":"s"}],"messages":[{"role":"user","content":"a"}]}`, `{"system":[{"text":"T s"}],"messages":[{"role":"user","content":"a"}]}`},
		{"embeddings", `{"model":"m","input":["a","b"]}`, `{"model":"m","input":["T a","T b"]}`},
		{"embeddings", `{"input":[[1,2]]}`, `{"input":[[1,2]]}`},
	} {
		p, err := clients.Find(c.pathway)
		require.NoError(t, err)
		assert.Equal(t, c.want, strings.ReplaceAll((&renewal{pathway: p}).withTag(withInputIn(c.body, p.InputMember)), tagText(0), "T "))
	}
}

func TestABodyOfAnotherAPINamesItsPathway(t *testing.T) {
	for _, c := range []struct{ pathway, body, url, want string }{
		{"chat", `{"input":"a"}`, "", "set serving.pathway to responses or embeddings"},
		{"responses", `{"messages":[]}`, "", "set serving.pathway to chat or messages"},
		{"responses", `{"input":"a"}`, "/v1/embeddings", "set serving.pathway to embeddings"},
		{"chat", `{"input":"a"}`, "/v1/moderations", "no pathway"},
		{"embeddings", `{"input":"a","instructions":"s"}`, "", "instructions"},
		{"embeddings", "", "", "needs a text pathway"},
	} {
		p, err := clients.Find(c.pathway)
		require.NoError(t, err)
		require.ErrorContains(t, checkFits(dataset.Request{Body: c.body, URL: c.url}, p), c.want)
	}
}

func TestTheInputsOfABatchDifferAndAreAsLong(t *testing.T) {
	w := &Serving{}
	w.cfg.Serving.BatchSize = 3
	for _, prompt := range []string{Fresh("a b c"), freshVaried(1), freshVaried(40)} {
		others := w.batched(clients.Request{Prompt: prompt}).History()
		require.Len(t, others, 2)
		for _, other := range others {
			assert.Len(t, other.Content, len(prompt))
			assert.Equal(t, countWords(prompt), countWords(other.Content))
			assert.True(t, other.Content != prompt || countWords(prompt) == 1, other.Content)
		}
	}
}
