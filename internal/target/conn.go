package target

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/prom"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/settings"
)

// An address is where a server listens, and what reports and baselines call it.
type address struct{ url, label, host string }

// A Conn is the client of a server that is ready.
type Conn struct {
	*clients.Builtin
	Label   string // of the server, with no secret
	Model   string // as requests name it; it may hold a secret
	Version string // as the server states it; empty if it does not
	Backoff Backoff
	remark.List
	role

	cfg           settings.Gates
	names         SettingNames
	pathway       clients.Pathway
	pinned        bool
	accepted      atomic.Bool // it has answered a request
	hider         *secret.Hider
	host          string
	product       product
	listed        []clients.Model
	pages         prom.Reader
	contextTokens int       // as the server lists it; 0 if it does not
	readyBy       time.Time // until then, it may be starting
	stopServer    func()    // nil unless it is the embedded engine
	command       *Command  // nil unless a command did
}

func dial(ctx context.Context, o Options, preferredModel string, at address) (*Conn, error) {
	cfg := o.Settings
	tlsConfig, err := TLSConfig(cfg.CAFile, cfg.Gateway)
	if err != nil {
		return nil, err
	}
	client := o.Client
	client.URL = at.url
	client.CallOnce = true
	client.TLS = tlsConfig
	client.Proxy = cfg.Proxy
	client.GroupHeader = cfg.GroupByHeader
	client.APIKey = cfg.APIKey
	client.Headers = cfg.Headers
	client.Secrets = cfg.Secrets().Find()
	client.ExtraBody = cfg.ExtraBody
	client.MaxTokensField = cfg.MaxTokensField
	client.PortableClock = !clock.Named(cfg.Clock).Tuned()

	c := &Conn{
		Label: at.label, role: o.role, cfg: cfg, names: o.Names, pinned: client.Pinned, host: at.host,
		hider: secret.NewHider(client.Secrets), readyBy: time.Now().Add(cfg.WaitReady),
	}
	lister, err := clients.New(o.Pathway, client)
	if err != nil {
		return nil, err
	}
	defer lister.Close()
	c.pathway, _ = clients.Find(o.Pathway) // New has found it
	listing, err := c.listModels(ctx, lister)
	if err != nil {
		return nil, err
	}
	c.product = identify(listing)
	c.chooseModel(listing.Models, preferredModel)
	c.listed = listing.Models
	client.Model = c.Model
	client.URL = lister.URL() // which has found out where /v1 belongs
	if c.pathway.RanksDocuments {
		client = c.settleRerank(ctx, client)
	}
	if client.RerankTexts && cfg.Serving.Models != "" {
		return nil, errRerankHasNoModel
	}
	c.Builtin, err = clients.New(o.Pathway, client)
	if err != nil {
		return nil, err
	}
	c.pages = newPageReader(c, tlsConfig)
	c.remarkOnRoute(c.pages.Root)
	c.Version = c.readVersion(ctx)
	// A gateway lists its models before they have loaded. A warm-up would wait for them.
	if cfg.WaitReady > 0 && !cfg.Warmup {
		if _, err := c.Probe(ctx, clients.Request{Prompt: "Hello.", MaxTokens: 1}); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

// Close closes the connections, and stops the embedded engine.
func (c *Conn) Close() {
	c.Builtin.Close()
	if c.stopServer != nil {
		c.stopServer()
	}
}
