package clients

import (
	"context"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// Models returns the names that the server lists at /v1/models. They are as it
// wrote them, since requests must repeat one, so no secret is hidden in them.
func (c *Builtin) Models(ctx context.Context) (names []string, err error) {
	header := c.header(0, http.Header{"Accept": {"application/json"}, "Connection": {"close"}})
	call := c.send(http.MethodGet, "/v1/models", header, nil, func(_ *Record, resp response) error {
		text, err := readAll(resp.body)
		if object, ok := parseObject(text); ok {
			object.Get("data.#.id").ForEach(func(_, id gjson.Result) bool {
				if id.Str != "" {
					names = append(names, strings.Clone(id.Str))
				}
				return true
			})
		}
		return err
	})
	err = c.explain(ctx, call(ctx, new(Record)))
	return names, err
}
