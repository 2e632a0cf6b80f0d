package prom

import (
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/tarebench/tare/internal/escape"
)

// A refusal is an answer that is not the page.
type refusal struct {
	status int
	words  string // the server's own, in one line
}

func (r refusal) Error() string {
	if r.words == "" {
		return fmt.Sprintf("http %d", r.status)
	}
	return fmt.Sprintf("http %d: %s", r.status, r.words)
}

func refusalOf(resp *http.Response) refusal {
	const maxBytes = 64 << 10
	if to, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		shown := url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path} // the rest may hold a secret
		return refusal{resp.StatusCode, "a redirect to " + shown.String() + ", which is not followed"}
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxBytes)) // the status is enough
	return refusal{resp.StatusCode, escape.ServerWords(string(body))}
}
