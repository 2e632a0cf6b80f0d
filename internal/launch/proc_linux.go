package launch

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A processID tells a process from a later one with the same number.
type processID struct {
	pid     int
	started string
}

// A process is what /proc showed of one.
type process struct {
	processID
	name        string // of its program, with no arguments
	parentPID   int
	ended       bool // it is a zombie, and so are all its threads
	handlesTerm bool
	deaf        bool // it ignores SIGTERM, or is another user's

	// These are set for descendants only.
	parent  *process // nil for a child of this process
	input   string   // what its standard input is, such as pipe:[123]
	outputs []string // the same for its standard output and error
}

// readProcess reads /proc/pid/stat, whose fields proc_pid_stat(5) numbers.
func readProcess(pid int) (p *process, ok bool) {
	const state, parent, threads, started, ignored, caught = 3, 4, 20, 22, 33, 34
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // the process may have gone
	stat := string(data)
	nameEnd := strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[nameEnd+1:])
	if len(fields) <= caught-state {
		return nil, false
	}
	field := func(n int) string { return fields[n-state] }
	number := func(n int) int {
		v, _ := strconv.Atoi(field(n)) // the kernel wrote it
		return v
	}
	const term = 1 << (syscall.SIGTERM - 1)
	return &process{
		processID:   processID{pid, field(started)},
		name:        stat[strings.IndexByte(stat, '(')+1 : nameEnd],
		parentPID:   number(parent),
		ended:       field(state) == "Z" && number(threads) <= 1,
		handlesTerm: number(caught)&term != 0,
		deaf:        number(ignored)&term != 0,
	}, true
}

// descendants returns those of this process that have not ended, parents before their children.
func descendants() []*process {
	children := map[int][]*process{}
	entries, _ := os.ReadDir("/proc") // what cannot be read is missed by this look only
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if p, ok := readProcess(pid); ok {
			children[p.parentPID] = append(children[p.parentPID], p)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		p := found[i]
		p.deaf = p.deaf || syscall.Kill(p.pid, 0) != nil
		p.input = p.link("fd/0")
		p.outputs = []string{p.link("fd/1"), p.link("fd/2")}
		for _, child := range children[p.pid] {
			if !p.ended {
				child.parent = p
			}
			found = append(found, child)
		}
	}
	return slices.DeleteFunc(found, func(p *process) bool { return p.ended })
}

// link returns where a link in the process's folder points, or nothing.
func (p *process) link(name string) string {
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/%s", p.pid, name))
	return target
}

func (p *process) isUnder(ancestor *process) bool {
	return p.parent != nil && (p.parent == ancestor || p.parent.isUnder(ancestor))
}

// feeds reports whether reader's input is a pipe that p writes to.
func (p *process) feeds(reader *process) bool {
	return p != reader && strings.HasPrefix(reader.input, "pipe:") && slices.Contains(p.outputs, reader.input)
}

func (p *process) isShell() bool {
	program := p.link("exe")
	return slices.Contains([]string{"sh", "dash", "bash", "zsh", "ksh", "busybox"}, program[strings.LastIndexByte(program, '/')+1:])
}

// listens reports whether the process has a listening TCP socket.
func (p *process) listens() bool {
	sockets := slices.Concat(listeningSockets(p.pid, "tcp"), listeningSockets(p.pid, "tcp6"))
	files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.pid)) // the process may have gone
	return slices.ContainsFunc(files, func(f os.DirEntry) bool { return slices.Contains(sockets, p.link("fd/"+f.Name())) })
}

// listeningSockets reads the start of a table of sockets, where the kernel puts those that listen.
func listeningSockets(pid int, table string) (sockets []string) {
	const state, inode, listening = 3, 9, "0A"
	f, err := os.Open(fmt.Sprintf("/proc/%d/net/%s", pid, table))
	if err != nil {
		return nil
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	lines.Scan() // the heading
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		if len(fields) <= inode || fields[state] != listening {
			break
		}
		sockets = append(sockets, "socket:["+fields[inode]+"]")
	}
	return sockets
}

// signal never reaches a later process with the same number: the handle is a pidfd, and is
// checked once it is open. A failure shows in the process's staying.
func (p *process) signal(s syscall.Signal) {
	handle, _ := os.FindProcess(p.pid) // it cannot fail on Unix
	defer func() { _ = handle.Release() }()
	if now, ok := readProcess(p.pid); ok && now.processID == p.processID {
		_ = handle.Signal(s)
	}
}
