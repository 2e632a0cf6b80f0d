package gates

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/escape"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/progress"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/ground/userfile"
	"github.com/tarebench/tare/mockserver"
)

const (
	probeTimeout = 10 * time.Second
	probePause   = 200 * time.Millisecond
	mostCABytes  = 8 << 20
	embeddedHost = "embedded-mock-engine"
)

// A server is one that has answered the probe.
type server struct {
	*clients.Builtin
	cfg         Config
	label, host string
	model       string
	engine      *mockserver.Server // nil unless it is the embedded one
}

// reach connects to url, or starts the embedded engine if that is empty. own holds
// the client's settings that belong to the check.
func reach(ctx context.Context, cfg Config, url, pathway string, own clients.Config) (_ *server, err error) {
	s := &server{cfg: cfg, label: settings.SafeURL(url), host: baseline.HostOf(url)}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if url == "" {
		if cfg.RequireURL {
			return nil, errors.New("url is not set, and require_url forbids the embedded mock engine: set TARE_URL")
		}
		if s.engine, err = mockserver.Listen(embedded(cfg)); err != nil {
			return nil, err
		}
		url, s.label, s.host = s.engine.URL, "embedded mock engine", embeddedHost
	}
	own.URL, own.APIKey, own.Headers, own.ExtraBody = url, cfg.APIKey, cfg.Headers, cfg.ExtraBody
	own.MaxTokensField, own.PortableClock = cfg.MaxTokensField, !clock.Named(cfg.Clock).Tuned()
	if own.TLS, err = trust(cfg.CAFile); err != nil {
		return nil, err
	}
	if own.Model, err = s.probe(ctx, pathway, own); err != nil {
		return nil, err
	}
	s.model = own.Model
	s.Builtin, err = clients.New(pathway, own)
	return s, err
}

func embedded(cfg Config) mockserver.Config {
	e, audio := cfg.Engine, mockserver.Schedule{First: 20 * time.Millisecond, Gap: 10 * time.Millisecond, Chunks: 40}
	return mockserver.Config{
		Engine: &mockserver.Engine{Prefill: e.Prefill, Decode: e.Decode, Slots: e.Slots, ContextTokens: e.ContextTokens},
		TTS:    audio, STT: audio, PortableClock: !clock.Named(cfg.Clock).Tuned(),
	}
}

func (s *server) close() {
	if s.Builtin != nil {
		s.Close()
	}
	if s.engine != nil {
		s.engine.Close()
	}
}

func trust(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return new(tls.Config), nil
	}
	pem, err := userfile.Text(settings.Path(caFile), mostCABytes)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM([]byte(pem)) {
		return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// probe waits for the server to list its models, and returns the one to use: that of
// the settings, or else own.Model if it is listed, or else the first.
func (s *server) probe(ctx context.Context, pathway string, own clients.Config) (model string, err error) {
	progress.Begin(ctx, "waiting for "+s.label, 0)
	client, err := clients.New(pathway, own)
	if err != nil {
		return "", err
	}
	defer client.Close()
	limit := min(probeTimeout, max(s.cfg.RequestTimeout, time.Second))
	for giveUp := time.Now().Add(s.cfg.WaitReady); ; {
		attempt, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v", limit))
		models, err := client.Models(attempt)
		cancel()
		e, failed := errors.AsType[*clients.Error](err)
		p, _ := clients.Find(pathway) // New has found it
		switch {
		case !failed && s.cfg.Model == "" && len(models) == 0 && p.Kind == clients.Text:
			return "", fmt.Errorf("%s lists no model at /v1/models: check url, or set model", s.label)
		case !failed, p.Kind != clients.Text && (e.Status == http.StatusNotFound || e.Status == http.StatusMethodNotAllowed):
			if s.cfg.Model == "" && slices.Contains(models, own.Model) {
				return own.Model, nil
			}
			// Not every speech server lists its models.
			return cmp.Or(append(append([]string{s.cfg.Model}, models...), "default")...), nil
		case !starting(e) || time.Now().After(giveUp) || ctx.Err() != nil:
			waited := ""
			if starting(e) && s.cfg.WaitReady > 0 {
				waited = fmt.Sprintf(" after waiting %v", s.cfg.WaitReady)
			}
			return "", fmt.Errorf("%s is not ready%s: GET /v1/models: %w%s", s.label, waited, e, probeHint(e))
		}
		_ = clock.Clock{Portable: true}.SleepUntil(ctx, clock.Now().Add(probePause)) // the next attempt finds an ended ctx
	}
}

// shownModel returns the model's name without any secret that it holds.
func (s *server) shownModel() string { return escape.Hider(settings.Secrets(s.cfg)).Replace(s.model) }

// describe says in r what is measured, and starts the Workload.
func (s *server) describe(r *report.Report) {
	r.Server = s.label + ", model " + s.shownModel()
	r.Machine = cmp.Or(s.cfg.Target, r.Machine)
	r.Workload = map[string]string{"model": s.shownModel()}
	if s.engine != nil {
		r.Notes = append(r.Notes, "url is not set, so this is the embedded mock engine and no real server: set TARE_URL")
	}
	if s.host != "" && (s.cfg.Target == "" || s.engine != nil) {
		r.Workload["host"] = s.host
	}
	if len(s.cfg.ExtraBody) > 0 {
		r.Workload["extra_body"] = escape.Hider(settings.Secrets(s.cfg)).Replace(canonical(s.cfg.ExtraBody))
	}
}

// canonical returns the same text for the same members, however they were written.
func canonical(members map[string]json.RawMessage) string {
	var tree any
	text, _ := json.Marshal(members) // the client has checked them
	if json.Unmarshal(text, &tree) == nil {
		text, _ = json.Marshal(tree)
	}
	return string(text)
}
