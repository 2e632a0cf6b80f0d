package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/build"
	"github.com/tarebench/tare/internal/fault"
	"github.com/tarebench/tare/internal/launch"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/settings"
)

const (
	// launchWait is how long a server that tare starts may take to get ready, unless wait_ready_s is set.
	launchWait = 15 * time.Minute

	// portWait is how long a port may lag behind a command, where another program holds it for the server.
	portWait = 2 * time.Second
)

// A Command is a server that tare starts at each Open, and stops at each Close.
// Call Wait after a Close, and after an Open that failed.
type Command struct {
	Options
	Setting string // such as server.command; reports call the server by it, since Text may hold a secret
	Text    string
	URL     string // where it listens, if Text has no {port}
	Folder  string // for its log; empty if no file is to keep that

	Tree build.Tree // the revision that it starts; zero where it runs in the working folder

	Launches int
	Log      *launch.Log // nil before the first launch

	group  *launch.Group // of the last launch, until Wait has seen it go
	socket string        // host:port of that launch
}

// Open implements Target.
func (c *Command) Open(ctx context.Context, preferredModel string) (*Conn, error) {
	if m := fault.Simulated(ctx); m != nil {
		return dial(ctx, c.Options, preferredModel, address{url: m.Launch(c.Tree.Commit), label: c.Setting})
	}
	at, err := c.start()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Setting, err)
	}
	o := c.Options
	o.Settings.WaitReady = cmp.Or(o.Settings.WaitReady, launchWait)
	dialing, stopWatching := c.watch(ctx)
	conn, err := dial(dialing, o, preferredModel, at)
	stopWatching()
	if err == nil {
		conn.command = c
		conn.stopServer = c.group.Stop
		return conn, nil
	}
	died := c.endsWithin(time.Millisecond)
	c.group.Stop()
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w; the server of %s was not ready yet%s", context.Cause(ctx), c.Setting, c.Log.Ending())
	case !died:
		return nil, fmt.Errorf("%w%s", err, c.Log.Ending())
	}
	err = c.deathError("before it was ready")
	if c.Tree.Dir != "" {
		err = fmt.Errorf("%w; it ran in %s, which has no file that git ignores, so a model or the like needs an absolute path", err, c.Tree.Dir)
	}
	if c.group.Exit().OK && c.awaitPort(ctx, true) { // it has had another program start the server
		err = cmp.Or(c.Wait(ctx), err)
	}
	return nil, err
}

func (c *Command) start() (address, error) {
	at, text, err := c.place()
	if err != nil {
		return at, err
	}
	c.socket = socketOf(at.url)
	if listens(c.socket) {
		return at, fmt.Errorf("something already listens at %s, and would be measured in its place: stop that, or use %s", c.socket, settings.PortMark)
	}
	if c.Log == nil {
		c.Log = launch.NewLog(c.logPath(), secret.NewHider(c.Settings.Secrets().Find()))
	}
	c.Launches++
	c.Log.Begin(fmt.Sprint("launch ", c.Launches))
	c.group, err = launch.Start(launch.Command{Text: text, Dir: c.Tree.Dir}, c.Log)
	if err != nil {
		c.Log.End()
	}
	return at, err
}

// place returns where the server is to listen, and the command that makes it do so.
func (c *Command) place() (at address, text string, err error) {
	text = c.Tree.Fill(c.Text)
	if !strings.Contains(text, settings.PortMark) {
		return address{url: c.URL, label: c.Setting, host: baseline.HostOf(c.URL)}, text, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return at, "", err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String()) // a listener's address has one
	at = address{url: "http://" + listener.Addr().String(), label: c.Setting}
	return at, strings.ReplaceAll(text, settings.PortMark, port), listener.Close()
}

func socketOf(rawURL string) string {
	u, _ := url.Parse(rawURL) // the settings have been validated
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), strings.Replace(u.Scheme, "ws", "http", 1)))
}

func listens(socket string) bool {
	conn, err := net.DialTimeout("tcp", socket, time.Second)
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return err == nil
}

// awaitPort reports whether the port of the last launch is open, or closed, as wanted or soon will be.
func (c *Command) awaitPort(ctx context.Context, open bool) bool {
	giveUp := time.Now().Add(portWait)
	for listens(c.socket) != open {
		if time.Now().After(giveUp) || ctx.Err() != nil {
			return false
		}
		pause(ctx, retryPause)
	}
	return true
}

// Wait returns when all of a launch that was stopped has gone. It names what is left, once.
// If ctx ends first, it can be called again.
func (c *Command) Wait(ctx context.Context) error {
	if c.group == nil {
		return nil
	}
	err := c.group.Wait(ctx)
	if err == nil && !c.awaitPort(ctx, false) {
		err = fmt.Errorf("all processes of the command have ended, and something still listens at %s: stop that, and keep the server "+
			"in the foreground, since tare cannot reach what docker run -d or systemctl starts", c.socket)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c.group = nil
	c.Log.End()
	if err != nil {
		return c.Blame(report.AbortNotStopped, fmt.Errorf("the server of %s could not be stopped: %w", c.Setting, err))
	}
	return nil
}

// HurryAt gives a launch that is being stopped only a second more from a deadline on.
func (c *Command) HurryAt(deadline time.Time) {
	if c.group != nil {
		time.AfterFunc(time.Until(deadline), c.group.Hurry)
	}
}

// LogName returns the name of the file that keeps the output of its launches.
func (c *Command) LogName() string { return c.Setting + ".log" }

func (c *Command) logPath() string {
	if c.Folder == "" {
		return ""
	}
	return filepath.Join(c.Folder, c.LogName())
}

var errDied = errors.New("the server ended")

// watch returns a context that ends when the server does.
func (c *Command) watch(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	ended := c.group.Ended()
	go func() {
		select {
		case <-ended:
			cancel(errDied)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// endsWithin reports whether the server has ended, or does within a wait.
func (c *Command) endsWithin(wait time.Duration) bool {
	select {
	case <-c.group.Ended():
		return true
	case <-time.After(wait):
		return false
	}
}

// deathError gives what is left of the command a moment to finish its output.
func (c *Command) deathError(when string) error {
	c.group.Stop()
	moment, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = c.group.Wait(moment) // Wait reports what is left
	return c.Blame(report.AbortServerExited, fmt.Errorf("the server of %s ended %s (%s of its shell)%s", c.Setting, when, c.group.Exit().Text, c.Log.Ending()))
}

// Watch runs work, which measures some servers. If one that tare started ends meanwhile, work's
// context ends too, and the error has the end of the server's output.
func Watch(ctx context.Context, conns []*Conn, work func(context.Context) error) error {
	watched := ctx
	for _, c := range conns {
		if c.command != nil {
			var stop func()
			watched, stop = c.command.watch(watched)
			defer stop()
		}
	}
	err := work(watched)
	if err == nil || ctx.Err() != nil {
		return err
	}
	for _, c := range conns {
		if died := c.Died(); died != nil {
			return died
		}
	}
	return err
}

// Died returns an error with the end of the server's output, if tare started it and it has
// ended. Call it after a failed request: it waits a moment, since that may be known first.
func (c *Conn) Died() error {
	if c.command == nil || !c.command.endsWithin(time.Second) {
		return nil
	}
	return c.command.deathError("during the run")
}
