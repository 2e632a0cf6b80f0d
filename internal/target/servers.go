package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/launch"
	"github.com/tarebench/tare/internal/progress"
)

// Servers holds the launches that some runs share. One run at a time may use it.
type Servers struct {
	Seed uint64 // of the order in which two servers take turns, so that all runs want the same one next

	Launches int
	Busy     time.Duration // spent in starting and stopping them

	up      map[identity]*process
	secrets []string // of all runs, since a server may print one run's while it serves another
}

// NewServers returns Servers with nothing launched.
func NewServers() *Servers { return &Servers{Seed: rand.Uint64(), up: map[identity]*process{}} }

// A Request is a run's wish for some servers that run together.
type Request struct {
	By       string // a launch serves each name once, since it is one piece of evidence
	Turn     string // of a paired run: its number and both its servers
	NeedsNew bool   // launches that have served no other
	Commands []*Command
}

// IsTurn reports whether the request is for one side of a pair.
func (r Request) IsTurn() bool { return r.Turn != "" }

// Expect readies the servers for a request that will be served later.
func (s *Servers) Expect(r Request) {
	for _, c := range r.Commands {
		c.servers, c.request = s, r
		s.secrets = append(s.secrets, c.Settings.Secrets().Find()...)
	}
	slices.Sort(s.secrets)
	s.secrets = slices.Compact(s.secrets)
}

// IsIdle reports whether nothing is launched.
func (s *Servers) IsIdle() bool { return len(s.up) == 0 }

// CanServe reports whether a request needs no launch.
func (s *Servers) CanServe(r Request) bool {
	return !slices.ContainsFunc(r.Commands, func(c *Command) bool { return !s.up[c.identity()].canServe(c) })
}

// MakeRoom stops every launch but those that will serve a request. Its commands may then be opened.
func (s *Servers) MakeRoom(ctx context.Context, r Request) error {
	stale := maps.Clone(s.up)
	for _, c := range r.Commands {
		switch p := s.up[c.identity()]; {
		case p.canServe(c) && (p.failure != nil || !r.IsTurn() || s.CanServe(r)): // if one side of a pair is new, so is the other
			delete(stale, c.identity())
		case p != nil && !p.isSpent && p.hasEnded():
			c.Warnf("the server of %s had ended after it served %s (%s of its shell), and was started again", c.Setting, p.user.request.By, p.group.Exit().Text)
		}
	}
	if len(stale) > 0 {
		progress.Begin(ctx, "waiting for the server to stop", 0)
	}
	return s.stop(ctx, stale)
}

// stop names what is left of some launches, once. If ctx ends first, it can be called again.
func (s *Servers) stop(ctx context.Context, launches map[identity]*process) error {
	defer s.spend(time.Now())
	for _, p := range launches {
		p.isSpent = true
		p.group.Stop()
	}
	var errs []error
	for id, p := range launches {
		err := p.wait(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		delete(s.up, id)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s *Servers) spend(since time.Time) { s.Busy += time.Since(since) }

// Stop returns when all launches have gone, and tells log if that takes a while. The time limit of ctx cuts their grace short.
func (s *Servers) Stop(ctx context.Context, log io.Writer) error {
	if s.IsIdle() {
		return nil
	}
	if deadline, limited := ctx.Deadline(); limited {
		for _, p := range s.up {
			time.AfterFunc(time.Until(deadline), p.group.Hurry)
		}
	}
	stopped := make(chan error, 1)
	go func() { stopped <- s.stop(context.WithoutCancel(ctx), s.up) }()
	select {
	case err := <-stopped:
		return err
	case <-time.After(500 * time.Millisecond):
		fmt.Fprintf(log, "waiting for the server to stop, which may take %v before it is killed; the report is written\n", launch.Grace)
		return <-stopped
	}
}

// WorthKeeping returns the time that it would take to start again a launch which a later check could use, or else 0.
func (s *Servers) WorthKeeping() time.Duration {
	for id, p := range s.up {
		if len(s.up) == 1 && !id.isReference && !p.user.request.IsTurn() && !p.isSpent && p.failure == nil {
			return p.startTook
		}
	}
	return 0
}

// PathLike matches the words of a command that may name files.
var PathLike = regexp.MustCompile("[^\\s\"'`;&|<>()=]+")

// Surroundings describes what a new launch would find outside its command: the environment, the working folder, and the files that it names.
func (s *Servers) Surroundings() string {
	dir, _ := os.Getwd() // an error is a state like any other
	found := append(os.Environ(), dir)
	for id := range s.up {
		for _, word := range PathLike.FindAllString(os.ExpandEnv(id.text), -1) {
			if program, err := exec.LookPath(word); err == nil && !strings.ContainsRune(word, '/') {
				word = program
			} else if !filepath.IsAbs(word) {
				word = filepath.Join(id.dir, word)
			}
			if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() {
				found = append(found, fmt.Sprint(word, info.Size(), info.ModTime()))
			}
		}
	}
	slices.Sort(found)
	return fmt.Sprint(found)
}
