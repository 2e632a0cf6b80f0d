package gates_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
)

// A server that does less work, or other work, than its baseline did must not pass for a faster one.

func TestAServerThatBeginsToCutPromptsFails(t *testing.T) {
	for name, c := range map[string]gates.Check{"long.prompt_file": {Kind: report.Long}, "serving": serving} {
		cfg := config(t, &fake{})
		cfg.Long.PromptFile, cfg.Serving.InputTokens = write(t, "text", strings.Repeat("word ", 4000)), 4000
		record(t, c, cfg, steady)
		cfg.URL = serve(t, &fake{cutAt: 2500})
		assert.Contains(t, joined(run(t, c, cfg, report.Fail).Reasons), "it counts 2500 prompt tokens", name)
	}
}

func TestACutIsNamedOnTheReferenceAndWithoutAWarmUp(t *testing.T) {
	cfg := config(t, &fake{})
	cfg.Against = serve(t, &fake{cutAt: 50})
	assert.Contains(t, run(t, paired, cfg, report.Fail).Reasons[0], "on "+cfg.Against)

	cfg.URL, cfg.Warmup = cfg.Against, false
	assert.Contains(t, joined(run(t, cold, cfg, report.Info).Warnings), "lower ttft.prompt_lengths")
}

func TestACountOfNoPromptTokensIsNoEvidenceOfACache(t *testing.T) {
	cfg := config(t, listing(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"a"}}],"usage":{"prompt_tokens":0,"prompt_tokens_details":{"cached_tokens":0}}}`+"\n\ndata: [DONE]\n\n")
	}))
	assert.Contains(t, run(t, warm, cfg, report.Fail).Reasons[0], "the cache did not serve")
}

// offering is a fake that lists models, and answers only for the one named serves.
func offering(serves string, models ...string) http.Handler {
	f := new(fake)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part of it names no model
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		switch {
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, `{"data":[{"id":"%s"}]}`, strings.Join(models, `"},{"id":"`))
		case gjson.GetBytes(body, "model").Str == serves:
			f.complete(w, r)
		default:
			http.NotFound(w, r)
		}
	})
}

func TestASecretInTheModelsNameIsSentButNotShown(t *testing.T) {
	cfg := config(t, offering("llama3", "llama3"))
	cfg.APIKey = "llama"
	assert.NotContains(t, run(t, cold, cfg, report.Info).text, "llama")
}

func TestBothSidesOfAPairGetOneModel(t *testing.T) {
	anyVerdict := []report.Verdict{report.Pass, report.Inconclusive}
	cfg := config(t, offering("a", "a", "b"))
	cfg.Against = serve(t, offering("a", "b", "a"))
	assert.NotContains(t, joined(run(t, paired, cfg, anyVerdict...).Warnings), "two models")
	cfg.Against = serve(t, offering("b", "b"))
	assert.Contains(t, joined(run(t, paired, cfg, anyVerdict...).Warnings), "two models are compared")
}

func TestABaselineWithoutItsSeriesIsDamaged(t *testing.T) {
	for _, c := range []gates.Check{cold, serving} {
		cfg := config(t, &fake{})
		cfg.Update = true
		file := golden(t, run(t, c, cfg, report.Info))
		file.Runs[0].Series = map[string][][]float64{"itl_ms p50": {{1000}}}
		require.NoError(t, baseline.Store{Dir: cfg.BaselineDir}.Reset(file.Key, file.Prompts, file.Runs[0]))
		before := contents(t, cfg.BaselineDir)
		assert.Contains(t, run(t, c, cfg, report.Fail).Reasons[0], "damaged: the series")
		assert.Equal(t, before, contents(t, cfg.BaselineDir))
	}
}

func TestAnImprovementIsHeldForGood(t *testing.T) {
	for _, c := range []gates.Check{cold, serving} {
		cfg := config(t, &fake{})
		record(t, c, cfg, func(series string, _ int) float64 {
			if strings.HasSuffix(series, "_per_s") {
				return 0.001
			}
			return 60_000
		})
		cfg.Update = true
		run(t, c, cfg, report.Pass)
		run(t, c, cfg, report.Pass)
		third := run(t, c, cfg, report.Pass)
		assert.Contains(t, joined(third.Notes), "three runs in a row were clearly better")

		// Slower runs push those three out of the file, and the level stays.
		file := golden(t, third)
		for range 5 {
			require.NoError(t, baseline.Store{Dir: cfg.BaselineDir}.Add(file.Key, nil, file.Runs[0]))
		}
		cfg.URL, cfg.Update = serve(t, &fake{delay: after(4 * slow)}), false
		run(t, c, cfg, report.Fail, report.Inconclusive)
	}
}
