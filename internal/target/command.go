package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/launch"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/settings"
)

// launchWait is how long a server that tare starts may take to get ready, unless wait_ready_s is set.
const launchWait = 15 * time.Minute

// A Command is a server that tare starts at each Open, and stops at each Close.
type Command struct {
	Options
	Setting string // such as server.command; reports call the server by it, since Text may hold a secret
	Text    string
	URL     string // where it listens, if Text has no {port}

	Log      Log
	Launches int
}

// Open implements Target.
func (c *Command) Open(ctx context.Context, preferredModel string) (*Conn, error) {
	at, text, err := c.place()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Setting, err)
	}
	c.Launches++
	c.Log.begin(c.Launches)
	group, err := launch.Start(text, &c.Log)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Setting, err)
	}
	l := &running{c, group}
	o := c.Options
	o.Settings.WaitReady = cmp.Or(o.Settings.WaitReady, launchWait)
	dialing, stopWatching := l.watch(ctx)
	conn, err := dial(dialing, o, preferredModel, at)
	stopWatching()
	if err == nil {
		conn.launch = l
		conn.stopServer = group.Stop
		return conn, nil
	}
	died := l.died(0)
	group.Stop()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case died:
		return nil, l.deathError("before it was ready")
	}
	return nil, fmt.Errorf("%w%s", err, c.outputEnd())
}

// place returns where the server is to listen, and the command that makes it do so.
func (c *Command) place() (at address, text string, err error) {
	if !strings.Contains(c.Text, settings.PortMark) {
		return address{url: c.URL, label: c.Setting, host: baseline.HostOf(c.URL)}, c.Text, checkFree(c.URL)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return at, "", err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String()) // a listener's address has one
	at = address{url: "http://" + listener.Addr().String(), label: c.Setting}
	return at, strings.ReplaceAll(c.Text, settings.PortMark, port), listener.Close()
}

// checkFree makes sure that the server that will answer at a fixed address is the one to be started.
func checkFree(rawURL string) error {
	u, _ := url.Parse(rawURL) // the settings have been validated
	port := cmp.Or(u.Port(), strings.Replace(u.Scheme, "ws", "http", 1))
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(u.Hostname(), port), time.Second)
	if err != nil {
		return nil
	}
	return errors.Join(fmt.Errorf("something already listens at %s, and would be measured in its place: stop that, or use %s", u.Host, settings.PortMark), conn.Close())
}

// outputEnd continues an error with the last lines of the server's output.
func (c *Command) outputEnd() string {
	lines := c.Log.lastLines(c.hider())
	if len(lines) == 0 {
		return "; it printed nothing"
	}
	return fmt.Sprintf("; its output, which %s keeps, ends in: %s", c.LogName(), strings.Join(lines, " ⏎ "))
}

func (c *Command) hider() *secret.Hider { return secret.NewHider(c.Settings.Secrets().Find()) }

// LogName returns the name of the file that keeps the output of its launches.
func (c *Command) LogName() string { return c.Setting + ".log" }

// WriteLog writes that file, with no secret that tare knows of.
func (c *Command) WriteLog(w io.Writer) error {
	_, err := io.WriteString(w, escape.Lines(c.Log.text(c.hider())))
	return err
}

// A running is one run of a Command.
type running struct {
	*Command
	group *launch.Group
}

var errDied = errors.New("the server ended")

// watch returns a context that ends when the server does.
func (l *running) watch(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-l.group.Ended():
			cancel(errDied)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// died reports whether the server has ended, or does within a short wait.
func (l *running) died(wait time.Duration) bool {
	select {
	case <-l.group.Ended():
		return true
	case <-time.After(wait + time.Millisecond):
		return false
	}
}

func (l *running) deathError(when string) error {
	l.group.Stop() // so that its output is whole
	return fmt.Errorf("the server of %s ended %s (%s)%s", l.Setting, when, l.group.Status(), l.outputEnd())
}

// Watch runs work, which measures some servers. If one that tare started ends meanwhile, work's
// context ends too, and the error has the end of the server's output.
func Watch(ctx context.Context, conns []*Conn, work func(context.Context) error) error {
	watched := ctx
	for _, c := range conns {
		if c.launch != nil {
			var stop func()
			watched, stop = c.launch.watch(watched)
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
	if c.launch == nil || !c.launch.died(time.Second) {
		return nil
	}
	return c.launch.deathError("during the run")
}
