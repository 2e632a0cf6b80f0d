package dataset

import (
	"fmt"
	"slices"
	"strings"
)

// A Count says how often a file has one kind of thing.
type Count struct {
	What string
	N    int
}

// Counts holds each kind in the order in which it first came.
type Counts []Count

// A file can name any number of members, so those past maxKinds are counted together.
const (
	maxKinds   = 24
	otherKinds = "others"
)

// Add counts n more of one kind.
func (cs *Counts) Add(what string, n int) {
	if n == 0 {
		return
	}
	i := slices.IndexFunc(*cs, func(c Count) bool { return c.What == what })
	switch {
	case i >= 0:
		(*cs)[i].N += n
	case len(*cs) < maxKinds || what == otherKinds:
		*cs = append(*cs, Count{strings.Clone(what), n})
	default:
		cs.Add(otherKinds, n)
	}
}

// AddAll counts all that others has.
func (cs *Counts) AddAll(others Counts) {
	for _, c := range others {
		cs.Add(c.What, c.N)
	}
}

// Names returns the kinds that are counted apart.
func (cs Counts) Names() (names []string) {
	for _, c := range cs {
		if c.What != otherKinds {
			names = append(names, c.What)
		}
	}
	return names
}

// Sum returns the number of things of every kind.
func (cs Counts) Sum() (n int) {
	for _, c := range cs {
		n += c.N
	}
	return n
}

// String returns a list such as: system turns (3), "tools" (1).
func (cs Counts) String() string {
	parts := make([]string, len(cs))
	for i, c := range cs {
		parts[i] = fmt.Sprintf("%s (%d)", c.What, c.N)
	}
	return strings.Join(parts, ", ")
}
