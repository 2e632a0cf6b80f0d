package gates_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
)

func TestABadAnswerWithStatus200FailsTheGate(t *testing.T) {
	for cause, ending := range map[string]string{
		clients.CauseAborted:  `{"choices":[{"delta":{},"finish_reason":"abort"}]}`,
		clients.CauseBadCount: `{"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{"completion_tokens":1000000000}}`,
	} {
		cfg := config(t, listing(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "data: %s\n\ndata: %s\n\ndata: [DONE]\n\n", `{"choices":[{"delta":{"content":"a"}}]}`, ending)
		}))
		cfg.Update = true
		assert.Contains(t, run(t, serving, cfg, report.Fail).text, cause)
		assert.Empty(t, contents(t, cfg.BaselineDir), "nothing is stored")
	}
}

func TestAGateRunsUnderAnyBasePath(t *testing.T) {
	for _, root := range []string{"/v1beta/openai", "/api/paas/v4"} {
		server := new(fake)
		cfg := config(t, http.StripPrefix(root, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = "/v1" + r.URL.Path
			server.ServeHTTP(w, r)
		})))
		cfg.URL += root
		cfg.Update = true
		run(t, serving, cfg, report.Info)
	}
}
