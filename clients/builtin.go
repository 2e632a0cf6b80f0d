package clients

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/oneof"
	"github.com/tarebench/tare/internal/secret"
)

// A Pathway is a wire protocol that has a built-in client.
type Pathway struct {
	Name   string
	Kind   Kind
	Traits // of its Kind

	Paced          bool // its input leaves in timed segments, over a WebSocket
	OptionalStream bool // it heeds Config.Unstreamed
	TakesImages    bool // it sends Request.Images
	TakesIgnoreEOS bool // some servers heed ignore_eos there, and so give answers of the length that was asked for

	MinTokens int // a Request.MaxTokens above 0 is raised to this, the least that the API takes

	// The members of a Request.Body that hold its input, and what comes before that. Empty if there is none.
	InputMember, SystemMember string

	path       string
	limit      string                          // the member that bounds an answer's length
	otherLimit string                          // the one that Config.MaxTokensField may choose in its place
	sign       func(h http.Header, key string) // adds headers of its own; may be nil
	open       func(c *Builtin) func(Request) Call
}

// Path returns the pathway's endpoint, below /v1.
func (p Pathway) Path() string { return p.path }

var pathways []Pathway

// register is called by the init function of each pathway's file.
func register(p Pathway) {
	p.Traits = traits[p.Kind]
	pathways = append(pathways, p)
	oneof.Add(oneof.Pathways, p.Name)
	if p.MakesTokens {
		oneof.Add(oneof.TextPathways, p.Name)
	}
}

// Pathways returns the pathways: HTTP before WebSocket, and then by kind and name.
func Pathways() []Pathway {
	transport := func(p Pathway) int {
		if p.Paced {
			return 1
		}
		return 0
	}
	return slices.SortedFunc(slices.Values(pathways), func(a, b Pathway) int {
		return cmp.Or(transport(a)-transport(b), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

// Find returns the pathway of that name.
func Find(name string) (Pathway, error) {
	var names []string
	for _, p := range Pathways() {
		if p.Name == name {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return Pathway{}, fmt.Errorf("unknown pathway %q: want one of %s", name, strings.Join(names, ", "))
}

// A Builtin is tare's own Client for one pathway and one server. It is safe for
// concurrent use.
type Builtin struct {
	cfg     Config
	base    *url.URL
	roots   roots
	pathway Pathway
	extras  extras
	clock   clock.Clock
	pool    *pool
	hider   *secret.Hider
	prepare func(Request) Call

	answerers answerers
}

// New returns the client of the named pathway. Close it when done.
func New(pathway string, cfg Config) (*Builtin, error) {
	p, err := Find(pathway)
	if err != nil {
		return nil, err
	}
	base, err := baseURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	for name, value := range cfg.ExtraBody {
		if len(value) > 0 && !json.Valid(value) {
			return nil, fmt.Errorf("extra body member %q is not JSON", name)
		}
	}
	if p.TakesAudio && len(cfg.Audio) == 0 {
		return nil, errors.New("the " + pathway + " pathway needs Config.Audio")
	}
	if cfg.SegmentWords < 0 || cfg.SegmentGap < 0 || cfg.SampleRate < 0 || cfg.SegmentBytes < 0 {
		return nil, errors.New("none of SegmentWords, SegmentGap, SampleRate and SegmentBytes may be negative")
	}
	via, err := newProxy(cfg.Proxy, base.Scheme == "https" || p.Paced || namesHost(cfg.Headers))
	if err != nil {
		return nil, err
	}
	c := &Builtin{cfg: cfg, base: base, pathway: p, extras: readExtras(p, cfg), clock: clock.Clock{Portable: cfg.PortableClock}}
	c.roots.guess(base.Path, p)
	c.pool = newPool(base, cfg.TLS, c.clock)
	c.pool.proxy = via
	c.hider = secret.NewHider(append(secret.Sources{APIKey: cfg.APIKey, Headers: cfg.Headers, URLs: []string{cfg.URL, cfg.Proxy}, Body: cfg.ExtraBody}.Find(), cfg.Secrets...))
	c.prepare = p.open(c)
	return c, nil
}

const mostReserved = 512

// Prepare implements Client. The errors of its Call are of type *Error, and
// hold no secret.
func (c *Builtin) Prepare(req Request) Call {
	if req.MaxTokens > 0 {
		req.MaxTokens = max(req.MaxTokens, c.pathway.MinTokens)
	}
	if req.Images() != nil && (!c.pathway.TakesImages || req.Body != "") {
		return failing("this request cannot take images: it has a Body, or is for a pathway that has none")
	}
	// Room for the stamps is made now, so that a chunk allocates nothing.
	room := min(req.MaxTokens, mostReserved)
	outputs, lags := make([]Stamp, 0, room), make([]time.Duration, 0, room)
	// The Call must not keep req, whose text may be large.
	asked, keepAnswer, model, mostChunks := c.extras.size(req), req.KeepAnswer, req.Model, max(maxChunks, 2*req.MaxTokens)
	if c.pathway.MakesTokens {
		req = markAll(req)
	}
	call := c.prepare(req)
	return func(ctx context.Context, rec *Record) error {
		rec.Outputs, rec.ReadLags, rec.mostChunks = outputs, lags, mostChunks
		outputs, lags = nil, nil // they belong to rec, should the Call be made again
		ctx = cheapest(ctx)
		if keepAnswer {
			rec.kept = &keptAnswer{severalChoices: asked.choices > 1}
		}
		err := call(ctx, rec)
		if keepAnswer {
			rec.Answer, rec.kept = rec.kept.String(), nil
		}
		rec.FinishReason = c.safeFinish(rec.FinishReason)
		if rec.Unknown != "" {
			rec.Unknown = escape.Cut(c.hider.HideTruncated(rec.Unknown), maxFinishReason)
		}
		c.checkModel(rec, model)
		if asked.choices == 1 && rec.choicesCountChunks() {
			rec.Choices = nil
		}
		badCount := rec.checkCounts(asked)
		return c.explain(ctx, cmp.Or(err, badCount))
	}
}

// failing returns the Call of a request that cannot be sent.
func failing(why string) Call {
	return func(context.Context, *Record) error { return &Error{Cause: CauseOther, Text: why} }
}

func (c *Builtin) modelOf(req Request) string { return cmp.Or(req.Model, c.cfg.Model) }

// cheapest returns the context that package load keeps for all the calls of a worker,
// if ctx stands for one. A Builtin may use it, since it keeps none past a call.
func cheapest(ctx context.Context) context.Context {
	if own, ok := ctx.(interface{ WorkerContext() context.Context }); ok {
		return own.WorkerContext()
	}
	return ctx
}

// Connect implements Connector.
func (c *Builtin) Connect(ctx context.Context, n int) error {
	return c.explain(ctx, c.pool.fill(ctx, n))
}

// Close closes the idle connections. Calls under way end with their contexts.
func (c *Builtin) Close() { c.pool.close() }
