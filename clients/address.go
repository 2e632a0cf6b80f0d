package clients

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
)

func baseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err == nil {
		u.Scheme = strings.Replace(u.Scheme, "ws", "http", 1)
	}
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		// The URL is not shown: it may hold a password.
		return nil, errors.New("the URL must look like http://host:port or https://host/v1")
	}
	u.Path = strings.TrimRight(u.Path, "/")
	u.RawPath = ""
	u.Fragment = ""
	return u, nil
}

// wholeRoot matches a path that /chat/completions follows directly. A version further up
// says nothing: /v2/ID/openai is followed by /v1.
var wholeRoot = regexp.MustCompile(`/v\d+(\.\d+)?((alpha|beta)\d*)?(/openai)?$|/openai/deployments/[^/]+$`)

// roots holds the paths that may come before /chat/completions and its like, the
// likelier first.
type roots struct{ paths atomic.Pointer[[]string] }

func (r *roots) guess(given string, own Pathway) {
	root, whole := cutEndpoint(given, own)
	switch {
	case whole || strings.HasSuffix(given, "/v1"):
		r.settle(root)
	case wholeRoot.MatchString(given):
		r.paths.Store(&[]string{given, given + "/v1"})
	default:
		r.paths.Store(&[]string{given + "/v1", given})
	}
}

// cutEndpoint returns what comes before the longest endpoint that path ends in. One of
// another kind of pathway counts only after a version, or it might be a gateway's prefix.
func cutEndpoint(path string, own Pathway) (root string, found bool) {
	root = path
	for _, p := range pathways {
		before, ends := strings.CutSuffix(path, p.path)
		if ends && len(before) < len(root) && (p.Kind == own.Kind || wholeRoot.MatchString(before)) {
			root = before
		}
	}
	return root, root != path
}

func (r *roots) settle(root string) { r.paths.Store(&[]string{root}) }

func (r *roots) current() string { return (*r.paths.Load())[0] }

func (r *roots) other() (root string, ok bool) {
	paths := *r.paths.Load()
	return paths[len(paths)-1], len(paths) > 1
}

// at returns the URL of a whole path on the server.
func (c *Builtin) at(path string) *url.URL {
	u := *c.base
	u.Path = path
	u.User = nil
	return &u
}

// endpoint returns the URL of a path below the root.
func (c *Builtin) endpoint(path string) *url.URL { return c.at(c.roots.current() + path) }

// Path returns the path that the pathway's requests go to now. No secret is hidden in it.
func (c *Builtin) Path() string { return c.roots.current() + c.pathway.path }

// URL returns Config.URL with Path as its path. As the URL of another client, it passes
// on what List has found. No secret is hidden in it.
func (c *Builtin) URL() string {
	u := *c.base
	u.Path = c.Path()
	return u.String()
}
