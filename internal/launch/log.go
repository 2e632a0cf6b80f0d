package launch

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/secret"
)

const (
	keptBytes    = 1 << 20       // of each end of a launch's output
	maxBytes     = 4 * keptBytes // of a launch's output, before its middle is cut
	maxLineBytes = 64 << 10      // that wait for the end of their line

	// refreshEvery is how often a progress bar or an unfinished line is written.
	refreshEvery = time.Second
)

// A Log keeps the output of a command's launches in a file, as it comes. It hides secrets
// and escapes control characters. It is safe for concurrent use.
type Log struct {
	path  string
	hider *secret.Hider

	mu   sync.Mutex
	file *os.File // nil unless a launch is under way, and there is a path
	err  error    // the first of the file

	unfinished []byte      // the last line, as it came
	midLine    bool        // its beginning has been written
	lastFrame  time.Time   // when a frame of a progress bar was last written
	refresh    *time.Timer // nil unless an unfinished line waits for it

	start   int64  // of this launch's text in the file
	text    []byte // of this launch, as the file is to have it
	saved   int    // bytes of text that the file has
	leftOut int
}

// NewLog returns the Log of the file at path. With no path it only remembers the last lines.
func NewLog(path string, hider *secret.Hider) *Log { return &Log{path: path, hider: hider} }

// Begin starts the output of the next launch. Call End after each.
func (l *Log) Begin(heading string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start += int64(len(l.text))
	l.text = fmt.Appendf(nil, "== %s\n", heading)
	l.saved = 0
	l.leftOut = 0
	if l.path != "" && l.err == nil {
		l.file, l.err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE, 0o666)
	}
	l.save()
}

// Write never fails, since a server must not stall on its log. See Err.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unfinished = l.addLines(append(l.unfinished, p...))
	if len(l.unfinished) > maxLineBytes {
		l.addUnfinished(cmp.Or(l.hider.Settled(string(l.unfinished)), len(l.unfinished)))
	}
	if len(l.unfinished) > 0 && l.refresh == nil {
		l.refresh = time.AfterFunc(refreshEvery, l.showUnfinished)
	}
	l.save()
	return len(p), nil
}

// addLines returns what follows the last whole line. A carriage return with no line feed
// ends a frame of a progress bar, and most frames are passed over.
func (l *Log) addLines(output []byte) (rest []byte) {
	for {
		end := bytes.IndexAny(output, "\r\n")
		if end < 0 {
			return output
		}
		line := output[:end]
		rest, isLine := bytes.CutPrefix(bytes.TrimLeft(output[end:], "\r"), []byte("\n"))
		switch {
		case isLine:
			l.addLine(l.hider.Hide(string(line)))
		case len(rest) == 0:
			return output[:end+1] // a line feed may follow
		case l.midLine || len(line) > 0 && time.Since(l.lastFrame) >= refreshEvery:
			l.addLine(l.hider.Hide(string(line)))
			l.lastFrame = time.Now()
		}
		output = rest
	}
}

func (l *Log) addLine(line string) {
	l.text = append(l.text, escape.Line(line)+"\n"...)
	l.midLine = false
}

func (l *Log) addUnfinished(n int) {
	l.text = append(l.text, escape.Line(l.hider.Hide(string(l.unfinished[:n])))...)
	l.unfinished = l.unfinished[n:]
	l.midLine = l.midLine || n > 0
}

func (l *Log) unfinishedLine() string { return strings.TrimSuffix(string(l.unfinished), "\r") }

func (l *Log) showUnfinished() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refresh = nil
	l.addUnfinished(l.hider.Settled(l.unfinishedLine()))
	l.save()
}

// save brings the file up to date.
func (l *Log) save() {
	isCut := len(l.text) > maxBytes
	if isCut {
		l.cutMiddle()
	}
	if l.file == nil || l.err != nil {
		return
	}
	_, l.err = l.file.WriteAt(l.text[l.saved:], l.start+int64(l.saved))
	l.saved = len(l.text)
	if isCut && l.err == nil {
		l.err = l.file.Truncate(l.start + int64(l.saved))
	}
}

func (l *Log) cutMiddle() {
	note := func() string { return fmt.Sprintf("\n[%d bytes are left out]\n", l.leftOut) }
	tail := l.text[len(l.text)-keptBytes:]
	cut := len(l.text) - 2*keptBytes
	if l.leftOut > 0 {
		cut -= len(note()) // that of the last cut was no output
	}
	l.leftOut += cut
	l.text = append(append(l.text[:keptBytes], note()...), tail...)
	l.saved = min(l.saved, keptBytes)
}

// End closes the file, once a launch's output has all come.
func (l *Log) End() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unfinished) > 0 || l.midLine {
		l.addLine(l.hider.HideTruncated(l.unfinishedLine()))
		l.unfinished = nil
	}
	l.save()
	if l.file != nil {
		l.err = cmp.Or(l.err, l.file.Close())
		l.file = nil
	}
}

// Err returns the first error in writing the file.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// LastLines returns the end of the last launch's output.
func (l *Log) LastLines() []string {
	const maxLines, maxShownBytes = 8, 200
	l.mu.Lock()
	defer l.mu.Unlock()
	_, output, _ := strings.Cut(string(l.text), "\n") // after the heading
	output += escape.Line(l.hider.HideTruncated(l.unfinishedLine()))
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' })
	lines = lines[max(len(lines)-maxLines, 0):]
	for i, line := range lines {
		lines[i] = escape.Cut(line, maxShownBytes)
	}
	return lines
}

// Ending continues an error with the last lines of the output.
func (l *Log) Ending() string {
	lines := strings.Join(l.LastLines(), " ⏎ ")
	switch {
	case lines == "":
		return "; no output of it reached tare: if the command redirects that, look there"
	case l.path == "":
		return "; its output ends in: " + lines
	}
	return fmt.Sprintf("; its output, which %s keeps, ends in: %s", filepath.Base(l.path), lines)
}
