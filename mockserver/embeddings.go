package mockserver

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
)

var _ = register(route{pathway: "embeddings", method: http.MethodPost, path: "/v1/embeddings", serve: serveEmbeddings})

type embeddingsRequest struct {
	Model          string `json:"model"`
	Input          inputs `json:"input"`
	EncodingFormat string `json:"encoding_format"`
	Dimensions     int    `json:"dimensions"`
	Stream         bool   `json:"stream"`
}

// usualDimensions is that of the largest of OpenAI's models.
const usualDimensions, mostDimensions = 3072, 16384

var usualVectors = sync.OnceValue(func() map[string]string { return unitVectors(usualDimensions) })

// unitVectors returns one vector of length 1 in each encoding. As base64 it is little-endian float32.
func unitVectors(dimensions int) map[string]string {
	v := slices.Repeat([]float32{float32(1 / math.Sqrt(float64(dimensions)))}, dimensions)
	floats, _ := json.Marshal(v)                           // they are finite
	bytes, _ := binary.Append(nil, binary.LittleEndian, v) // of a fixed size
	return map[string]string{"": string(floats), "float": string(floats), "base64": `"` + base64.StdEncoding.EncodeToString(bytes) + `"`}
}

func serveEmbeddings(x *exchange) error {
	const mostInputs = 2048
	req, err := readJSON[embeddingsRequest](x)
	if err != nil {
		return err
	}
	if err := require(
		need{len(req.Input) >= 1 && len(req.Input) <= mostInputs, fmt.Sprintf("from 1 to %d inputs", mostInputs)},
		need{!slices.Contains(req.Input, ""), "no input that is empty"},
		need{req.Dimensions >= 0 && req.Dimensions <= mostDimensions, fmt.Sprintf("at most %d dimensions", mostDimensions)},
		need{usualVectors()[req.EncodingFormat] != "", "the encoding_format float or base64"},
		need{!req.Stream, "no stream"},
	); err != nil {
		return err
	}
	q := question{model: req.Model, prompt: strings.Join(req.Input, "\n"), limit: new(1), skipsCache: true, batch: len(req.Input)}
	encodings := usualVectors()
	if req.Dimensions > 0 {
		encodings = unitVectors(req.Dimensions)
	}
	return x.answerText(q, vectors{n: len(req.Input), each: encodings[req.EncodingFormat]})
}

// vectors is the wording of embeddings, which take as long as an answer of one token, and never stream.
type vectors struct {
	n    int
	each string
}

func (vectors) tokens(tally) reel { return reel{} }
func (vectors) tail(tally) []byte { return nil }

func (v vectors) whole(t tally) []byte {
	const frame = 64 // bytes around a vector
	out := append(make([]byte, 0, (v.n+4)*frame+v.n*len(v.each)), `{"object":"list","data":[`...)
	for i := range v.n {
		out = fmt.Appendf(out, `{"object":"embedding","index":%d,"embedding":`, i)
		out = append(append(out, v.each...), "},"...)
	}
	return fmt.Appendf(out[:len(out)-1], `],"model":%q,"usage":{"prompt_tokens":%d,"total_tokens":%[2]d}}`, Model, t.prompt)
}
