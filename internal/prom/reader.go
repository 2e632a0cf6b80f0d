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

	"github.com/tarebench/tare/baseline"
)

const (
	maxPageBytes = 32 << 20
	pageTimeout  = 5 * time.Second
)

// A Reader gets a server's small pages, apart from the connections that are measured.
type Reader struct {
	Root   *url.URL    // of the server
	Header http.Header // that it needs to let a request in
	TLS    *tls.Config
	Proxy  *url.URL // may be nil

	transport http.RoundTripper // in place of the network
}

// client returns the one for a page. A name to verify is of the server alone, and a proxy has another loopback than this host.
func (r Reader) client(u *url.URL) *http.Client {
	// An idle connection holds a thread of some servers.
	transport := &http.Transport{TLSClientConfig: r.TLS.Clone(), DisableKeepAlives: true, Proxy: http.ProxyURL(r.Proxy)}
	if !strings.EqualFold(u.Hostname(), r.Root.Hostname()) {
		if r.TLS != nil {
			transport.TLSClientConfig.ServerName = ""
		}
		if baseline.HostOf(u.String()) == "" {
			transport.Proxy = nil
		}
	}
	return &http.Client{Transport: cmp.Or[http.RoundTripper](r.transport, transport), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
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
		req.Header = r.Header.Clone()
		if r.Proxy == nil || u.Scheme == "https" { // a proxy that reads the request would send it to that host
			req.Host = cmp.Or(r.Header.Get("Host"), req.Host)
		}
	}
	resp, err := r.client(u).Do(req)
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
