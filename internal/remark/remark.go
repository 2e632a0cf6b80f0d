// Package remark carries what the parts of a check have to tell the user, as values
// that the runner puts in the report.
package remark

import (
	"fmt"
	"slices"
	"time"
)

// A List holds remarks in the order in which they were made.
type List struct {
	Notes    []string // what the run covers
	Routine  []string // those of Notes that say nothing a reader must see at once
	Warnings []string // which leave the verdict as it is
	Doubts   []string // why the run may not have measured what was meant, and so cannot pass
	Advice   []Advice // what to do next
}

// Advice is a next step. Each front end words its command in its own way.
type Advice struct {
	Why string

	// Run names another check to run, such as "paired". Empty is the same one again.
	Run string
	// Bisect, if set, is a range of commits to bisect with that check, in place of running it.
	Bisect string
	// Set holds the settings to run it with.
	Set []Setting
	// Timeout, if set, is the time limit that it needs.
	Timeout time.Duration

	// NoCommand says that Why is the whole advice.
	NoCommand bool
}

// A Setting is a name and its value, as a flag takes it.
type Setting struct{ Name, Value string }

// On returns a setting that is turned on.
func On(name string) Setting { return Setting{name, "1"} }

// Rerun returns the advice to run the same check again, with some settings.
func Rerun(why string, set ...Setting) Advice { return Advice{Why: why, Set: set} }

// Sets reports whether a gives the named setting a value.
func (a Advice) Sets(name string) bool {
	return slices.ContainsFunc(a.Set, func(s Setting) bool { return s.Name == name })
}

// Notef adds a note.
func (l *List) Notef(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
}

// Routinef adds a note that a terminal shows only on request.
func (l *List) Routinef(format string, args ...any) {
	l.Notef(format, args...)
	l.Routine = append(l.Routine, l.Notes[len(l.Notes)-1])
}

// Warnf adds a warning.
func (l *List) Warnf(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}

// Doubtf adds a doubt.
func (l *List) Doubtf(format string, args ...any) {
	l.Doubts = append(l.Doubts, fmt.Sprintf(format, args...))
}

// Advise adds a, unless advice for the same reason has been given.
func (l *List) Advise(a Advice) {
	if !slices.ContainsFunc(l.Advice, func(given Advice) bool { return given.Why == a.Why }) {
		l.Advice = append(l.Advice, a)
	}
}

// Add appends the remarks of other lists.
func (l *List) Add(others ...List) {
	for _, other := range others {
		l.Notes = slices.Concat(l.Notes, other.Notes)
		l.Routine = slices.Concat(l.Routine, other.Routine)
		l.Warnings = slices.Concat(l.Warnings, other.Warnings)
		l.Doubts = slices.Concat(l.Doubts, other.Doubts)
		l.Advice = slices.Concat(l.Advice, other.Advice)
	}
}

// An AdvisedError is an error with the next step that fixes it.
type AdvisedError struct {
	Err    error
	Advice Advice
}

func (e *AdvisedError) Error() string { return e.Err.Error() }
func (e *AdvisedError) Unwrap() error { return e.Err }
