package launch

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// executable works even after a build has replaced the program's file.
func executable() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans makes this process the parent of any descendant that loses its own, so that
// none can get away. It returns how to stop them.
func adoptOrphans() func(shell int, grace time.Duration) stopper {
	err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	self, _ := os.Readlink("/proc/self") // it differs if /proc numbers the processes of another namespace
	if err != nil || self != strconv.Itoa(os.Getpid()) {
		return newGroupStopper
	}
	return func(_ int, grace time.Duration) stopper {
		return &treeStopper{grace: grace, states: map[processID]*stopState{}}
	}
}

// linger is how long a process gets to end by itself, once what it waited for has ended.
const linger = time.Second

// A treeStopper gives each descendant one SIGTERM, and a grace from then on. A signal to all
// at once would not do: a server that gets a second one from its wrapper exits without
// cleaning up, and tee would end before the server's last lines. So there is an order.
//
//   - A server, which is a process that listens on a port, comes before its children. It may
//     want to stop them itself. So may any process that has had its signal.
//   - A wrapper, which is any other process, comes after what it runs.
//   - The reader of a pipe comes after the writer.
type treeStopper struct {
	grace  time.Duration
	states map[processID]*stopState
}

type stopState struct {
	original  bool      // it ran when the stop began
	isWrapper bool      // as it was then, since a server that is ending closes its port
	notBefore time.Time // of its SIGTERM
	killAt    time.Time // zero until its SIGTERM
}

func (t *treeStopper) terminate(now time.Time) (patient bool) {
	all := descendants()
	isFirstLook := len(t.states) == 0
	for _, p := range all {
		if t.states[p.processID] == nil {
			t.states[p.processID] = &stopState{original: isFirstLook, isWrapper: isFirstLook && !p.listens()}
		}
	}
	for _, p := range all {
		state := t.states[p.processID]
		switch {
		case state.killAt.IsZero():
			t.terminateIfDue(p, all, now)
		case now.After(state.killAt):
			p.signal(syscall.SIGKILL)
			continue
		}
		patient = true
	}
	return patient || len(all) == 0 // a process may have moved while /proc was read
}

func (t *treeStopper) terminateIfDue(p *process, all []*process, now time.Time) {
	state := t.states[p.processID]
	for above := p.parent; above != nil; above = above.parent {
		aboveState := t.states[above.processID]
		if above.deaf || aboveState.isWrapper && aboveState.killAt.IsZero() {
			continue
		}
		if above.handlesTerm {
			state.notBefore = now.Add(linger)
		}
		return
	}
	isWriter := func(q *process) bool { return q.feeds(p) && !q.isUnder(p) }
	isWrapped := func(q *process) bool { return q.isUnder(p) && !p.feeds(q) && !q.deaf && t.states[q.processID].original }
	switch {
	case slices.ContainsFunc(all, isWriter):
		state.notBefore = now.Add(linger)
	case state.isWrapper && slices.ContainsFunc(all, isWrapped):
		if p.isShell() {
			p.signal(syscall.SIGSTOP) // or it would go on to its next command, or end without running its trap
		} else {
			state.notBefore = now.Add(linger)
		}
	case now.After(state.notBefore):
		p.signal(syscall.SIGTERM)
		p.signal(syscall.SIGCONT)
		state.killAt = now.Add(t.grace)
	}
}

func (t *treeStopper) kill() (found []string) {
	for _, p := range descendants() {
		p.signal(syscall.SIGKILL)
		found = append(found, fmt.Sprintf("process %d (%s)", p.pid, p.name))
	}
	if found == nil {
		return []string{"a process that /proc does not show"}
	}
	return found
}
