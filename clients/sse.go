package clients

import (
	"bytes"
)

// An eventScanner frames server-sent events as the WHATWG standard does. Bytes
// are pushed in as they arrive, so an event is seen by the push that completes it.
type eventScanner struct {
	line    []byte // the start of a line that has not ended
	data    []byte
	isError bool // the event is named "error"
	afterCR bool
	started bool // past the first line, which may begin with a byte order mark
}

// An event is valid until the scanner is next used.
type event struct {
	data    []byte
	isError bool
}

// next consumes p up to the end of the first event that has data, and returns the
// rest. With no such event, it consumes all of p and returns a nil event.data.
func (s *eventScanner) next(p []byte) (e event, rest []byte, err error) {
	for len(p) > 0 {
		if s.afterCR && p[0] == '\n' {
			p = p[1:]
		}
		s.afterCR = false
		end := lineEnd(p)
		if len(s.line)+end > maxEvent {
			return event{}, nil, pastLimit("a line", maxEvent)
		}
		if end == len(p) {
			s.line = append(s.line, p...)
			break
		}
		line := p[:end]
		if len(s.line) > 0 {
			line = append(s.line, line...)
			s.line = line[:0]
		}
		s.afterCR, p = p[end] == '\r', p[end+1:]
		if !s.started {
			s.started, line = true, bytes.TrimPrefix(line, []byte("\xef\xbb\xbf"))
		}
		if len(line) > 0 {
			if err := s.field(line); err != nil {
				return event{}, nil, err
			}
			continue
		}
		e = event{bytes.TrimSpace(s.data), s.isError}
		s.data, s.isError = s.data[:0], false
		if len(e.data) > 0 {
			return e, p, nil
		}
	}
	return event{}, nil, nil
}

// isBetweenEvents reports whether the next byte is read as the first of an event.
func (s *eventScanner) isBetweenEvents() bool {
	return s.started && len(s.line) == 0 && len(s.data) == 0 && !s.isError && !s.afterCR
}

// lineEnd returns the index of the first CR or LF, or len(p).
func lineEnd(p []byte) int {
	if i := bytes.IndexByte(p, '\n'); i >= 0 {
		p = p[:i]
	}
	if i := bytes.IndexByte(p, '\r'); i >= 0 {
		return i
	}
	return len(p)
}

func (s *eventScanner) field(line []byte) error {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "event":
		s.isError = string(value) == "error"
	case "data":
		if len(s.data)+len(value) > maxEvent {
			return pastLimit("an event", maxEvent)
		}
		s.data = append(append(s.data, value...), '\n')
	}
	return nil
}
