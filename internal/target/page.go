package target

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/escape"
)

const (
	maxPageBytes = 8 << 20
	pageTimeout  = 2 * time.Second
)

// A pageReader gets the server's small pages, apart from the connections that are measured.
type pageReader struct {
	client *http.Client
	root   *url.URL
	header http.Header // what the server needs to let a request in
}

func newPageReader(c *Conn, tlsConfig *tls.Config) pageReader {
	root, _ := url.Parse(c.URL()) // a client has been made of it
	root.Scheme = strings.Replace(root.Scheme, "ws", "http", 1)
	root.Path, _, _ = strings.Cut(root.Path, "/v1/")
	header := http.Header{"User-Agent": {"tare"}}
	if c.cfg.APIKey != "" {
		header.Set("Authorization", "Bearer "+c.cfg.APIKey)
	}
	for name, values := range c.cfg.Headers {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return pageReader{root: root, header: header, client: &http.Client{
		// An idle connection holds a thread of some servers.
		Transport:     &http.Transport{TLSClientConfig: tlsConfig.Clone(), DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       pageTimeout,
	}}
}

// A lastingError is one that a later try would meet again.
type lastingError struct{ error }

// get sends the key and the headers only to the scheme, host and port of the server.
func (p pageReader) get(ctx context.Context, u *url.URL) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, lastingError{err}
	}
	if u.Scheme == p.root.Scheme && strings.EqualFold(u.Host, p.root.Host) {
		req.Header = p.header.Clone()
		req.Host = cmp.Or(p.header.Get("Host"), req.Host)
	}
	resp, err := p.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // without the URL
	}
	defer resp.Body.Close()
	switch status := fmt.Errorf("http %d", resp.StatusCode); {
	case resp.StatusCode == http.StatusTooManyRequests, resp.StatusCode >= 500 && resp.StatusCode != http.StatusNotImplemented:
		return nil, status
	case resp.StatusCode != http.StatusOK:
		return nil, lastingError{status}
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxPageBytes+1))
	if len(body) > maxPageBytes {
		return nil, lastingError{fmt.Errorf("it is over the limit of %d MiB", maxPageBytes>>20)}
	}
	return body, err
}

// readVersion asks a known product for its version. With server.metrics it asks any server, in each known way.
func (c *Conn) readVersion(ctx context.Context) string {
	const wait, maxBytes = 500 * time.Millisecond, 80
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	products := []product{c.product}
	if _, polled := c.cfg.MetricsPage(); polled && c.product.owners == nil {
		products = knownProducts
	}
	for _, p := range products {
		for _, path := range p.versionPaths {
			page, _ := c.pages.get(ctx, c.pages.root.JoinPath(path)) // a server need not state one
			if version := cmp.Or(gjson.GetBytes(page, "version").Str, gjson.GetBytes(page, "build_info").Str); version != "" {
				return escape.Cut(c.hider.Hide(version), maxBytes)
			}
		}
	}
	return ""
}
