// Package target says where a gate sends its work, and connects to it.
package target

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/mockserver"
)

// A Target is a server that can be measured.
type Target interface {
	// Open returns once the server is ready. Close the Conn when done.
	// If no model is set, it uses preferredModel if the server lists that.
	Open(ctx context.Context, preferredModel string) (*Conn, error)
}

// Options say how to talk to a server.
type Options struct {
	Settings settings.Gates
	Pathway  string
	Names    SettingNames

	// Client holds the client's settings that belong to the check.
	Client clients.Config

	role
}

// A role says which side of a paired run a server is.
type role struct{ isReference bool }

// Blame returns err with its cause. A fault of the reference gets one of its own, since it says nothing of the candidate.
func (r role) Blame(cause report.AbortCause, err error) error {
	if r.isReference && cause != report.AbortSetup && cause != report.AbortHost {
		cause = report.AbortReference
	}
	return abort.With(cause, err)
}

// SettingNames names, for advice, what sets the lengths of a check's prompts and answers.
type SettingNames struct{ Prompt, Answer string }

// Candidate returns the server to judge: that of server.command or url, or else the embedded
// mock engine.
func Candidate(o Options) Target {
	return choose(o, "server.command", o.Settings.Server.Command, o.Settings.URL)
}

// Reference returns the server of server.against_command or against. With neither, it is the
// candidate's command, for another revision.
func Reference(o Options) Target {
	o.isReference = true
	cfg := o.Settings
	if cfg.Server.AgainstCommand == "" && cfg.Against == "" {
		return choose(o, "against_revision", cfg.Server.Command, cfg.URL)
	}
	return choose(o, "server.against_command", cfg.Server.AgainstCommand, cfg.Against)
}

func choose(o Options, setting, command, url string) Target {
	switch {
	case command != "":
		return &Command{Options: o, Setting: setting, Text: o.Settings.Filled(command), URL: url}
	case url != "":
		return remote{o, url}
	}
	return embedded{o}
}

// remote is a server that someone else runs.
type remote struct {
	Options
	url string
}

func (r remote) Open(ctx context.Context, preferredModel string) (*Conn, error) {
	return dial(ctx, r.Options, preferredModel, address{url: r.url, label: r.Settings.Secrets().SafeURL(r.url), host: baseline.HostOf(r.url)})
}

// embedded is the mock engine, in this process.
type embedded struct{ Options }

// embeddedHost keeps the baselines of the embedded engine apart from any real server's.
const embeddedHost = "embedded-mock-engine"

func (e embedded) Open(ctx context.Context, preferredModel string) (*Conn, error) {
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
	conn, err := dial(ctx, e.Options, preferredModel, address{url: engine.URL, label: "embedded mock engine", host: embeddedHost})
	if err != nil {
		engine.Close()
		return nil, err
	}
	conn.stopServer = engine.Close
	conn.Notef("url is not set, so this is the embedded mock engine and no real server: set TARE_URL")
	return conn, nil
}

// IsEmbedded reports whether the server is the embedded mock engine.
func (c *Conn) IsEmbedded() bool { return c.host == embeddedHost }

// Engine returns the mock engine that the settings describe.
func Engine(cfg settings.Gates) *mockserver.Engine {
	e := cfg.Engine
	return &mockserver.Engine{
		Prefill: e.Prefill, Decode: e.Decode, BatchDecode: *cmp.Or(e.BatchDecode, new(time.Duration)), Slots: e.Slots, ContextTokens: e.ContextTokens,
		Linger: e.Linger, StallEvery: e.StallEvery, Stall: e.Stall, FreezeEvery: e.FreezeEvery, Freeze: e.Freeze,
	}
}
