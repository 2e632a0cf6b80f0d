// Package prom reads a server's Prometheus page while the server is measured.
package prom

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
)

const (
	maxPageBytes = 32 << 20
	pageTimeout  = 5 * time.Second
)

// A Reader gets a server's small pages, apart from the connections that are measured.
type Reader struct {
	Root *url.URL // of the server

	client *http.Client
	header http.Header
}

// NewReader returns the Reader of a server, which needs header to let a request in.
func NewReader(root *url.URL, header http.Header, tlsConfig *tls.Config) Reader {
	return Reader{Root: root, header: header, client: &http.Client{
		// An idle connection holds a thread of some servers.
		Transport:     &http.Transport{TLSClientConfig: tlsConfig.Clone(), DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// A lastingError is one that a later try would meet again.
type lastingError struct{ error }

func (e lastingError) Unwrap() error { return e.error }

var errTooSlow = errors.New("it was too slow")

// Get returns a page.
func (r Reader) Get(ctx context.Context, u *url.URL) ([]byte, error) {
	return r.Do(ctx, http.MethodGet, u, pageTimeout)
}

// Do makes a request with no body. It sends the key and the headers only to the scheme, host and port of the server.
func (r Reader) Do(ctx context.Context, method string, u *url.URL, wait time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("%w, at over %v", errTooSlow, wait))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, u.String(), nil)
	if err != nil {
		return nil, lastingError{err}
	}
	if u.Scheme == r.Root.Scheme && strings.EqualFold(u.Host, r.Root.Host) {
		req.Header = r.header.Clone()
		req.Host = cmp.Or(r.header.Get("Host"), req.Host)
	}
	resp, err := r.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, cmp.Or(context.Cause(ctx), failed.Err) // without the URL
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusTooManyRequests, resp.StatusCode >= 500 && resp.StatusCode != http.StatusNotImplemented:
		return nil, refusalOf(resp)
	case resp.StatusCode != http.StatusOK:
		return nil, lastingError{refusalOf(resp)}
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxPageBytes+1))
	switch {
	case err != nil:
		return nil, cmp.Or(context.Cause(ctx), err)
	case len(body) > maxPageBytes:
		return nil, lastingError{fmt.Errorf("it is over the limit of %d MiB", maxPageBytes>>20)}
	}
	return body, nil
}
