package clients

import (
	"context"
	"math"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

const modelsPath = "/models"

// A Listing is a server's list of models. Its strings are as the server wrote them,
// since requests must repeat an ID, so no secret is hidden in them.
type Listing struct {
	Path   string // that was requested
	Server string // the Server header
	Models []Model
}

// A Model is one entry of a Listing.
type Model struct {
	ID, OwnedBy   string
	ContextTokens int // 0 if not stated
}

// List asks the server for its models. Path is set with an error too.
//
// If the URL leaves open whether /v1 belongs in the path, and the likelier place has no
// list, List tries the other. When that one lists a model, later requests go there too.
func (c *Builtin) List(ctx context.Context) (Listing, error) {
	root := c.roots.current()
	listing, err := c.listAt(ctx, root)
	if mayBeHTTP2(err) && c.pool.speaksHTTP2(ctx) {
		listing, err = c.listAt(ctx, root) // the server may have just started, and speak both
		if mayBeHTTP2(err) {
			err = errOnlyHTTP2
		}
	}
	other, ambiguous := c.roots.other()
	if ambiguous && lacksRoute(err) {
		found, otherErr := c.listAt(ctx, other)
		if otherErr == nil && len(found.Models) > 0 {
			c.roots.settle(other)
			return found, nil
		}
	}
	return listing, c.explain(ctx, err)
}

func (c *Builtin) listAt(ctx context.Context, root string) (Listing, error) {
	listing := Listing{Path: root + modelsPath}
	header, _ := c.header(Request{}, http.Header{"Accept": {"application/json"}, "Connection": {"close"}})
	call := c.send(http.MethodGet, c.at(listing.Path), header, nil, 0, func(_ *Record, resp response) error {
		text, err := readAll(resp.body, maxJSONBody)
		listing.Server = resp.header.Get("Server")
		listing.Models = parseModels(text)
		return err
	})
	err := call(ctx, new(Record))
	return listing, err
}

// Models returns the IDs of the models that List finds.
func (c *Builtin) Models(ctx context.Context) (names []string, err error) {
	listing, err := c.List(ctx)
	for _, model := range listing.Models {
		names = append(names, model.ID)
	}
	return names, err
}

func parseModels(text string) (models []Model) {
	if !validJSON(text) {
		return nil
	}
	list := gjson.Parse(text)
	if list.IsObject() { // Together AI gives a bare list
		list = list.Get("data")
	}
	if !list.IsArray() {
		return nil
	}
	list.ForEach(func(_, entry gjson.Result) bool {
		id := entry.Get("id").Str
		if id != "" {
			models = append(models, Model{
				ID: strings.Clone(id), OwnedBy: strings.Clone(entry.Get("owned_by").Str), ContextTokens: contextTokens(entry),
			})
		}
		return true
	})
	return models
}

// contextNames leaves out llama.cpp's n_ctx_train, which is what the model was trained
// on, and not what is served.
var contextNames = []string{"max_model_len", "context_length", "context_window", "max_context_length", "meta.n_ctx"}

func contextTokens(model gjson.Result) int {
	for _, name := range contextNames {
		tokens := model.Get(name).Num
		if tokens >= 1 && tokens <= math.MaxInt32 {
			return int(tokens)
		}
	}
	return 0
}
