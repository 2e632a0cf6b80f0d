package mockserver

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

var _ = register(route{pathway: "rerank", method: http.MethodPost, path: "/v1/rerank", serve: serveRerank})

type rerankRequest struct {
	Model     string   `json:"model"`
	Query     string   `json:"query"`
	Documents []string `json:"documents"`
	TopN      int      `json:"top_n"`
}

func serveRerank(x *exchange) error {
	const mostDocuments = 2048
	req, err := readJSON[rerankRequest](x)
	if err != nil {
		return err
	}
	if err := require(
		need{req.Query != "", "a query"},
		need{len(req.Documents) >= 1 && len(req.Documents) <= mostDocuments, fmt.Sprintf("from 1 to %d documents", mostDocuments)},
		need{!slices.Contains(req.Documents, ""), "no document that is empty"},
	); err != nil {
		return err
	}
	pairs := req.Query + " " + strings.Join(req.Documents, "\n"+req.Query+" ") // the query is read once for each
	ranked := scores(req.Documents)
	if req.TopN > 0 {
		ranked = ranked[:min(req.TopN, len(ranked))]
	}
	return x.answerText(question{model: req.Model, prompt: pairs, limit: new(1), skipsCache: true, batch: len(req.Documents)}, ranked)
}

// scores is the wording of a ranking, which takes as long as an answer of one token. As vLLM does, it repeats the documents.
type scores []string

func (scores) tokens(tally) reel { return reel{} }
func (scores) tail(tally) []byte { return nil }

func (s scores) whole(t tally) []byte {
	out := []byte(`{"results":[`)
	for i, document := range s {
		out = fmt.Appendf(out, `{"index":%d,"document":{"text":%s},"relevance_score":%g},`, i, quote(document), 1/float64(i+2))
	}
	return fmt.Appendf(out[:len(out)-1], `],"model":%q,"usage":{"prompt_tokens":%d,"total_tokens":%[2]d}}`, Model, t.prompt)
}
