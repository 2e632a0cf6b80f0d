package target

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/gpu"
	"github.com/tarebench/tare/internal/prom"
)

// newPageReader returns the reader of the pages at the root of c's server.
func newPageReader(c *Conn, tlsConfig *tls.Config) prom.Reader {
	root, _ := url.Parse(c.URL()) // a client has been made of it
	root.Scheme = strings.Replace(root.Scheme, "ws", "http", 1)
	root.Path, _, _ = strings.Cut(root.Path, "/v1/")
	header := http.Header{"User-Agent": {"tare"}}
	if c.cfg.APIKey != "" {
		header.Set("Authorization", "Bearer "+c.cfg.APIKey)
	}
	fill := strings.NewReplacer("{session}", "tare", "{request}", "tare").Replace
	for name, values := range c.cfg.Headers {
		header.Del(name)
		for _, value := range values {
			header.Add(name, fill(value))
		}
	}
	var proxy *url.URL
	if c.cfg.Proxy != "" {
		proxy, _ = url.Parse(c.cfg.Proxy) // as above
	}
	return prom.Reader{Root: root, Header: header, TLS: tlsConfig, Proxy: proxy}
}

// MetricsPage returns the server's Prometheus page, which is at given, or else at /metrics.
func (c *Conn) MetricsPage(given string) prom.Source {
	u, _ := url.Parse(given) // the settings have been validated
	if given == "" {
		u = c.pages.Root.JoinPath("metrics")
	}
	return prom.Source{Reader: c.pages, URL: u, Model: c.Model, IsMix: c.cfg.Serving.Models != "", Hider: c.hider}
}

// OpenGPU begins to read gpu.source.
func (c *Conn) OpenGPU(ctx context.Context) (*gpu.Monitor, error) {
	return gpu.Open(ctx, c.cfg.GPU, c.pages, c.hider)
}

// PathOf returns what follows the server's root in a URL, if the URL is under that.
func (c *Conn) PathOf(rawURL string) (path string, isUnder bool) {
	u, _ := url.Parse(rawURL) // the settings have been validated
	path, isUnder = strings.CutPrefix(u.RequestURI(), strings.TrimSuffix(c.pages.Root.Path, "/")+"/")
	return path, isUnder && strings.EqualFold(socketOf(rawURL), socketOf(c.pages.Root.String()))
}

// URLOf is the inverse of PathOf.
func (c *Conn) URLOf(path string) string {
	root := c.pages.Root.JoinPath("/")
	root.RawQuery = ""
	return root.String() + path
}

// readVersion asks a known product for its version. With server.metrics it asks any server, in each known way.
func (c *Conn) readVersion(ctx context.Context) string {
	const wait, maxBytes = 500 * time.Millisecond, 80
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	products := []product{c.product}
	if c.cfg.MetricsPages() != nil && c.product.owners == nil {
		products = knownProducts
	}
	for _, p := range products {
		for _, path := range p.versionPaths {
			page, _ := c.pages.Get(ctx, c.pages.Root.JoinPath(path)) // a server need not state one
			if version := cmp.Or(gjson.GetBytes(page, "version").Str, gjson.GetBytes(page, "build_info").Str); version != "" {
				return escape.Cut(c.hider.Hide(version), maxBytes)
			}
		}
	}
	return ""
}
