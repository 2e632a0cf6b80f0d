package target

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/build"
	"github.com/tarebench/tare/internal/fault"
	"github.com/tarebench/tare/internal/launch"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/settings"
)

// launchWait is how long a server that tare starts may take to get ready, unless wait_ready_s is set.
const launchWait = 15 * time.Minute

// A Command is a server that tare starts, as one run sees it. Before each Open, Servers must make room for it.
type Command struct {
	Options
	Setting string // such as server.command; reports call the server by it, since Text may hold a secret
	Text    string
	URL     string // where it listens, if Text has no {port}
	Folder  string // for its log; empty if no file is to keep that

	Tree build.Tree // the revision that it starts; zero where it runs in the working folder

	Launches int             // that have served the run
	Shared   int             // those of them that had served another before
	Before   int             // the runs that the first had served
	Earlier  int             // the runs that the latest had served
	Starts   []time.Duration // how long each took to get ready
	Log      *launch.Log     // nil before the first launch
	remark.List

	servers *Servers
	request Request
	process *process // of the last launch
}

// An identity is all that two commands must share for one launch to serve both.
type identity struct {
	role
	text, url, dir string
}

// Turn names turn n of two servers, for a Request.
func Turn(n int, candidate, reference Target) string {
	parts := []string{fmt.Sprint(n)}
	for _, side := range []Target{candidate, reference} {
		if c, launched := side.(*Command); launched {
			parts = append(parts, fmt.Sprint(c.identity(), c.Settings.Server.OneAtATime))
		} else if r, isRemote := side.(remote); isRemote {
			parts = append(parts, r.url)
		}
	}
	return fmt.Sprintf("%q", parts)
}

func (c *Command) identity() identity { return identity{c.role, c.Text, c.URL, c.Tree.Dir} }

func (c *Command) wait() time.Duration { return cmp.Or(c.Settings.WaitReady, launchWait) }

// Open implements Target. It starts the server unless that is running.
func (c *Command) Open(ctx context.Context, preferredModel string) (*Conn, error) {
	if m := fault.Simulated(ctx); m != nil {
		return dial(ctx, c.Options, preferredModel, address{url: m.Launch(c.Tree.Commit), label: c.Setting})
	}
	defer c.servers.spend(time.Now())
	if err := c.join(); err != nil {
		return nil, fmt.Errorf("%s: %w", c.Setting, err)
	}
	p, o := c.process, c.Options
	if p.failure != nil {
		p.output.end()
		return nil, p.failure
	}
	o.Settings.WaitReady = c.wait()
	dialing, stopWatching := p.watch(ctx)
	conn, err := dial(dialing, o, preferredModel, p.at)
	stopWatching()
	if err != nil {
		return nil, c.notReady(ctx, err)
	}
	p.output.ready()
	p.startTook = cmp.Or(p.startTook, time.Since(p.began))
	c.Starts = append(c.Starts, p.startTook)
	conn.command = c
	return conn, nil
}

// notReady explains why the server could not be reached. Unless the cause is this run's own, the launch is given up.
func (c *Command) notReady(ctx context.Context, err error) error {
	p := c.process
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%w; the server of %s was not ready yet%s", context.Cause(ctx), c.Setting, c.Log.Ending())
	case p.endsWithin(time.Millisecond):
		err = c.deathError("before it was ready")
		if c.Tree.Dir != "" {
			err = fmt.Errorf("%w; it ran in %s, which has no file that git ignores, so a model or the like needs an absolute path", err, c.Tree.Dir)
		}
		if p.group.Exit().OK && p.awaitPort(ctx, true) { // it has had another program start the server
			err = cmp.Or(p.wait(ctx), err)
		}
	case abort.Cause(err) == report.AbortSetup:
		return fmt.Errorf("%w%s", err, c.Log.Ending())
	default:
		p.isSpent, p.gaveUpAfter = true, c.wait()
		p.group.Stop()
		err = fmt.Errorf("%w%s", err, c.Log.Ending())
	}
	if p.startTook == 0 {
		p.failure = err
	}
	return err
}

// join makes the run the user of a launch, which it starts if there is none.
func (c *Command) join() (err error) {
	p, isUp := c.servers.up[c.identity()]
	var text string
	if !isUp {
		var at address
		at, text, err = c.place()
		if err != nil {
			return err
		}
		if socket := socketOf(at.url); listens(socket) {
			return fmt.Errorf("something already listens at %s, and would be measured in its place: stop that, or use %s", socket, settings.PortMark)
		}
		p = &process{at: at, began: time.Now(), served: map[string]bool{}}
	}
	if c.Log == nil {
		c.Log = launch.NewLog(c.logPath(), secret.NewHider(c.servers.secrets))
	}
	c.Earlier = len(p.served)
	if c.Launches == 0 {
		c.Before = c.Earlier
	}
	c.Launches++
	heading := fmt.Sprint("launch ", c.Launches)
	if isUp {
		c.Shared++
		heading += ", less the output while it served other checks"
	}
	p.output.turnTo(c.Log, heading)
	if !isUp {
		p.group, err = launch.Start(launch.Command{Text: text, Dir: c.Tree.Dir}, &p.output)
		if err != nil {
			p.output.end()
			return err
		}
		c.servers.up[c.identity()] = p
		c.servers.Launches++
	}
	c.process, p.user = p, c
	p.served[c.request.By] = true
	p.turn = c.request.Turn
	return nil
}

// place returns where a new launch is to listen, and the command that makes it do so.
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

// Retire keeps the launch that last served the run from serving another, since it may be stuck or still at work.
func (c *Command) Retire() {
	if c.process != nil && c.process.user == c {
		c.process.isSpent = true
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

// deathError gives what is left of the command a moment to finish its output.
func (c *Command) deathError(when string) error {
	group := c.process.group
	c.Retire()
	group.Stop()
	moment, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = group.Wait(moment) // Servers.Stop reports what is left
	return c.Blame(report.AbortServerExited, fmt.Errorf("the server of %s ended %s (%s of its shell)%s", c.Setting, when, group.Exit().Text, c.Log.Ending()))
}

// Watch runs work, which measures some servers. If one that tare started ends meanwhile, work's
// context ends too, and the error has the end of the server's output.
func Watch(ctx context.Context, conns []*Conn, work func(context.Context) error) error {
	watched := ctx
	for _, c := range conns {
		if c.command != nil {
			var stop func()
			watched, stop = c.command.process.watch(watched)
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
	if c.command == nil || !c.command.process.endsWithin(time.Second) {
		return nil
	}
	return c.command.deathError("during the run")
}

// Retire is that of its Command, if it has one.
func (c *Conn) Retire() {
	if c.command != nil {
		c.command.Retire()
	}
}
