package clients

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/escape"
)

func init() {
	register(Pathway{Name: "rerank", Kind: Ranking, path: "/rerank", open: func(c *Builtin) func(Request) Call { return c.rerank }})
}

type rerankRequest struct {
	Model     string   `json:"model,omitempty"`
	Query     string   `json:"query"`
	Documents []string `json:"documents,omitempty"`
	Texts     []string `json:"texts,omitempty"`
}

func (c *Builtin) rerank(req Request) Call {
	if req.Body != "" {
		documents := max(gjson.Get(req.Body, "documents.#").Int(), gjson.Get(req.Body, "texts.#").Int())
		return c.postRecorded(req, "", func(members) {}, c.readScores(int(documents), gjson.Get(req.Body, "top_n")))
	}
	body := rerankRequest{Model: c.modelOf(req), Query: queryFor(req.Prompt)}
	for _, m := range req.History() {
		body.Documents = append(body.Documents, m.Content)
	}
	body.Documents = append(body.Documents, req.Prompt)
	read := c.readScores(len(body.Documents), gjson.Result{})
	if c.cfg.RerankTexts {
		body.Model, body.Documents, body.Texts = "", nil, body.Documents
	}
	return c.post(req, c.pathway.path, c.accepts(), encode(body), read)
}

// queryFor opens a short query as a document does, so that it is as new to a cache.
func queryFor(document string) string {
	const maxBytes = 32
	word, _, _ := strings.Cut(document, " ")
	return escape.Cut(word, maxBytes) + " is in which text?"
}

// readScores gives one output, stamped when the whole body has arrived. It takes a bare list too.
func (c *Builtin) readScores(documents int, top gjson.Result) func(*Record, response) error {
	wanted := documents
	if raw, replaced := c.cfg.ExtraBody["top_n"]; replaced {
		top = gjson.ParseBytes(raw)
	}
	if top.Int() > 0 && !c.cfg.RerankTexts {
		wanted = min(int(top.Int()), documents)
	}
	return func(rec *Record, resp response) error {
		rec.Timings.readHeader(resp.header)
		text, err := readAll(resp.body, min(maxJSONBody+documents*maxVector, maxStream)) // some servers repeat the documents
		if err != nil {
			return err
		}
		if !validJSON(text) {
			return &Error{Cause: CauseIncomplete, Text: "the answer is not JSON: " + escape.ServerWords(text[:min(len(text), maxErrorBody)])}
		}
		answer := gjson.Parse(text)
		results, tokens := answer, gjson.Parse(resp.header.Get("X-Compute-Tokens"))
		if answer.IsObject() {
			if err := errorIn(answer); err != nil {
				return err
			}
			results = firstOf(answer, "results", "data")
			tokens = firstOf(answer.Get("usage"), "prompt_tokens", "total_tokens")
			rec.readModel(answer.Get("model"))
		}
		if problem := checkScores(results, documents, wanted); problem != "" {
			return &Error{Cause: CauseIncomplete, Text: problem}
		}
		if !isPlaceholder(tokens) {
			setCount(&rec.Usage.Prompt, tokens)
		}
		return rec.addOutput(resp.conn.arrival())
	}
}

// firstOf returns the first of two members that an object has.
func firstOf(object gjson.Result, name, otherName string) gjson.Result {
	if v := object.Get(name); v.Exists() {
		return v
	}
	return object.Get(otherName)
}

// checkScores asks for no order and no range, since servers give logits too.
func checkScores(results gjson.Result, documents, wanted int) (problem string) {
	scored := map[int]bool{}
	for _, entry := range results.ForEach {
		index, score := entry.Get("index"), firstOf(entry, "relevance_score", "score")
		switch i := int(index.Num); {
		case index.Type != gjson.Number || i < 0 || i >= documents || scored[i]:
			return fmt.Sprintf("the answer has the index %.20q twice, or for none of the %d documents", index.Raw, documents)
		case score.Type != gjson.Number || math.IsInf(score.Num, 0):
			return "the answer has no score for document " + strconv.Itoa(i)
		default:
			scored[i] = true
		}
	}
	if len(scored) < max(wanted, 1) {
		return fmt.Sprintf("the answer has %d scores for %d documents", len(scored), documents)
	}
	return ""
}
