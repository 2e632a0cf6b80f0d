// Package target says where a gate sends its work, and connects to it.
package target

import (
	"context"
	"errors"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/ground/machine/clock"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/mockserver"
)

// A Target is a server that can be measured.
type Target interface {
	// Open returns once the server is ready. Close the Conn when done.
	Open(ctx context.Context) (*Conn, error)
}

// Options say how to talk to a server.
type Options struct {
	Settings settings.Gates
	Pathway  string
	Names    SettingNames

	// Client holds the client's settings that belong to the check. Its Model, if set, is
	// preferred among those that the server lists.
	Client clients.Config
}

// SettingNames names, for advice, what sets the lengths of a check's prompts and answers.
type SettingNames struct{ Prompt, Answer string }

// New returns the server at url, or the embedded mock engine if that is empty.
func New(url string, o Options) Target {
	if url == "" {
		return embedded{o}
	}
	return remote{o, url}
}

// remote is a server that someone else runs.
type remote struct {
	Options
	url string
}

func (r remote) Open(ctx context.Context) (*Conn, error) {
	return dial(ctx, r.Options, address{url: r.url, label: r.Settings.Secrets().SafeURL(r.url), host: baseline.HostOf(r.url)})
}

// embedded is the mock engine, in this process.
type embedded struct{ Options }

// embeddedHost keeps the baselines of the embedded engine apart from any real server's.
const embeddedHost = "embedded-mock-engine"

func (e embedded) Open(ctx context.Context) (*Conn, error) {
	if e.Settings.RequireURL {
		return nil, errors.New("url is not set, and require_url forbids the embedded mock engine: set TARE_URL")
	}
	audio := mockserver.Schedule{First: 20 * time.Millisecond, Gap: 10 * time.Millisecond, Chunks: 40}
	engine, err := mockserver.Listen(mockserver.Config{
		Engine: Engine(e.Settings), TTS: audio, STT: audio, PortableClock: !clock.Named(e.Settings.Clock).Tuned(),
	})
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, e.Options, address{url: engine.URL, label: "embedded mock engine", host: embeddedHost})
	if err != nil {
		engine.Close()
		return nil, err
	}
	conn.stopServer = engine.Close
	conn.Notef("url is not set, so this is the embedded mock engine and no real server: set TARE_URL")
	return conn, nil
}

// Engine returns the mock engine that the settings describe.
func Engine(cfg settings.Gates) *mockserver.Engine {
	e := cfg.Engine
	return &mockserver.Engine{Prefill: e.Prefill, Decode: e.Decode, Slots: e.Slots, ContextTokens: e.ContextTokens}
}
