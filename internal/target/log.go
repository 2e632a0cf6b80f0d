package target

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/secret"
)

// maxLogBytes is how much is kept of each end of a launch's output.
const maxLogBytes = 1 << 20

// A Log keeps the output of a server's launches, in bounded memory.
type Log struct {
	mu       sync.Mutex
	launches []*launchLog
}

type launchLog struct {
	number     int
	head, tail []byte
	leftOut    int
}

func (l *Log) begin(number int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.launches = append(l.launches, &launchLog{number: number})
}

// Write implements io.Writer.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.launches[len(l.launches)-1]
	room := min(maxLogBytes-len(last.head), len(p))
	last.head = append(last.head, p[:room]...)
	last.tail = append(last.tail, p[room:]...)
	if excess := len(last.tail) - maxLogBytes; excess > maxLogBytes {
		last.tail = slices.Delete(last.tail, 0, excess)
		last.leftOut += excess
	}
	return len(p), nil
}

func (l *launchLog) text(hider *secret.Hider) string {
	if l.leftOut == 0 {
		return hider.Hide(string(l.head) + string(l.tail))
	}
	// The cuts fall between lines, so that none leaves a part of a secret.
	head := string(l.head[:bytes.LastIndexByte(l.head, '\n')+1])
	_, tail, _ := strings.Cut(string(l.tail), "\n")
	leftOut := l.leftOut + len(l.head) - len(head) + len(l.tail) - len(tail)
	return hider.Hide(fmt.Sprintf("%s[%d bytes are left out]\n%s", head, leftOut, tail))
}

func (l *Log) text(hider *secret.Hider) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var b strings.Builder
	for _, launch := range l.launches {
		fmt.Fprintf(&b, "== launch %d\n%s\n", launch.number, strings.TrimRight(launch.text(hider), "\n"))
	}
	return b.String()
}

// lastLines returns the end of the last launch's output.
func (l *Log) lastLines(hider *secret.Hider) []string {
	const maxLines, maxLineBytes = 8, 200
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := strings.FieldsFunc(l.launches[len(l.launches)-1].text(hider), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = lines[max(len(lines)-maxLines, 0):]
	for i, line := range lines {
		lines[i] = escape.Cut(line, maxLineBytes)
	}
	return lines
}
