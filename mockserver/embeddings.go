package mockserver

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

var _ = register(route{pathway: "embeddings", method: http.MethodPost, path: "/v1/embeddings", serve: serveEmbeddings})

type embeddingsRequest struct {
	Model          string `json:"model"`
	Input          inputs `json:"input"`
	EncodingFormat string `json:"encoding_format"`
	Stream         bool   `json:"stream"`
}

// The vector (1, 0, 0) in each encoding. As base64 it is little-endian float32.
var unitVector = map[string]string{"": "[1,0,0]", "float": "[1,0,0]", "base64": `"AACAPwAAAAAAAAAA"`}

func serveEmbeddings(x *exchange) error {
	const mostInputs = 2048
	req, err := readJSON[embeddingsRequest](x)
	if err != nil {
		return err
	}
	if err := require(
		need{len(req.Input) >= 1 && len(req.Input) <= mostInputs, fmt.Sprintf("from 1 to %d inputs", mostInputs)},
		need{!slices.Contains(req.Input, ""), "no input that is empty"},
		need{unitVector[req.EncodingFormat] != "", "the encoding_format float or base64"},
		need{!req.Stream, "no stream"},
	); err != nil {
		return err
	}
	q := question{model: req.Model, prompt: strings.Join(req.Input, "\n"), limit: new(1), skipsCache: true, batch: len(req.Input)}
	return x.answerText(q, vectors{n: len(req.Input), each: unitVector[req.EncodingFormat]})
}

// vectors is the wording of embeddings, which take as long as an answer of one token, and never stream.
type vectors struct {
	n    int
	each string
}

func (vectors) tokens(tally) reel { return reel{} }
func (vectors) tail(tally) []byte { return nil }

func (v vectors) whole(t tally) []byte {
	data := make([]string, v.n)
	for i := range data {
		data[i] = fmt.Sprintf(`{"object":"embedding","index":%d,"embedding":%s}`, i, v.each)
	}
	return fmt.Appendf(nil, `{"object":"list","model":%q,"data":[%s],"usage":{"prompt_tokens":%d,"total_tokens":%[3]d}}`, Model, strings.Join(data, ","), t.prompt)
}
