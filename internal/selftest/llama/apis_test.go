package llama_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestResponsesAndMessages(t *testing.T) {
	url := serve(t, "3072", "--metrics")
	for pathway, body := range map[string]string{
		"responses": `{"instructions":"Be brief.","input":"Hello","max_output_tokens":16}`,
		"messages":  `{"system":"Be brief.","messages":[{"role":"user","content":"Hello"}],"max_tokens":16}`,
	} {
		t.Run(pathway, func(t *testing.T) {
			u := testsupport.NewUser(t)
			res := u.Test("TestTTFT", "url="+url, "ttft.pathway="+pathway, "ttft.prompt_lengths=2048", "ttft.repeats=4", "ttft.max_tokens=16")
			cold, warm := coldAndWarm(t, res)
			coldMS, warmMS := *cold.Metrics["ttft_ms/2048"].P50, *warm.Metrics["ttft_ms/2048"].P50
			t.Logf("cold %.1f ms, warm %.1f ms", coldMS, warmMS)
			assert.Greater(t, coldMS, 3*warmMS)
			for _, l := range res.Lines(warm) {
				assert.InDelta(t, 2048, *l.PromptTokens, 11)
				assert.Equal(t, *l.PromptTokens-1, *l.CachedTokens, "the server reads the last token again")
				assert.Equal(t, 16, *l.Usage.Completion)
			}

			res = u.Test("^TestServing$", "url="+url, "serving.pathway="+pathway, "serving.turns=3", "serving.num_requests=6", "serving.concurrency=1",
				"serving.prefix_tokens=256", "serving.output_tokens=16")
			require.Equal(t, 6, res.Report().Requests.OK, res.Output)
			assert.Equal(t, 6*16, res.Report().Totals.OutputTokens)
			assert.Greater(t, *res.Report().Totals.CachedFraction, 0.5, res.Output)

			require.NoError(t, os.WriteFile(filepath.Join(u.Dir, "log.jsonl"), []byte(body), 0o600))
			res = u.Test("^TestServing$", "url="+url, "serving.pathway="+pathway, "serving.requests_file="+filepath.Join(u.Dir, "log.jsonl"))
			assert.Equal(t, 16, res.Report().Totals.OutputTokens, res.Output)
		})
	}
}

func TestEmbeddings(t *testing.T) {
	u, url := testsupport.NewUser(t), serve(t, "1024", "--embeddings", "--pooling", "mean", "-np", "2")
	res := u.Test("^TestServing$", "url="+url, "serving.pathway=embeddings", "serving.batch_size=4", "serving.num_requests=12")
	r := res.Report()
	require.Equal(t, 12, r.Requests.OK, res.Output)
	assert.InEpsilon(t, 12*4*128, r.Totals.InputTokens, 0.1)
	assert.Positive(t, *r.Totals.InputTokensPerS)
	assert.Equal(t, 12, r.Metrics[report.MetricE2E].N)
	assert.NotRegexp(t, "ttft_ms|itl_ms|tpot_ms", res.Output)
}
