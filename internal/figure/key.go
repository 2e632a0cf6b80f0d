// Package figure names the figures of a run. A name is a value, and is spelt as text only in
// reports and golden files.
package figure

import (
	"strconv"
	"strings"
)

// A Key names a figure, such as the p50 of ttft_ms at 256 tokens.
type Key struct {
	Metric string // as the catalogue has it
	Group  Group
	Stat   string // such as p50; empty for a whole metric, or a total
}

// A Group is the part of the requests that a figure is of. The zero Group is all of them.
type Group struct{ By, Value string }

// What requests are grouped by.
const (
	ByLength = "length"
	ByTurn   = "turn"
)

// Parse reads a key as Key.String spells it, such as "ttft_ms/256 p50".
func Parse(text string) (k Key) {
	text, k.Stat, _ = strings.Cut(text, " ")
	metric, group, grouped := strings.Cut(text, "/")
	k.Metric = metric
	if turn, ok := strings.CutPrefix(group, ByTurn); ok {
		k.Group = Group{ByTurn, turn}
	} else if grouped {
		k.Group = Group{ByLength, group}
	}
	return k
}

func (k Key) String() string {
	text := k.Metric
	if k.Group.By != "" {
		text += "/" + k.Group.String()
	}
	return strings.TrimSpace(text + " " + k.Stat)
}

// String spells g as a key has it, such as "256" or "turn2".
func (g Group) String() string {
	if g.By == ByTurn {
		return ByTurn + g.Value
	}
	return g.Value
}

// Number returns the length or the turn, or 0 for all requests.
func (g Group) Number() int {
	n, _ := strconv.Atoi(g.Value)
	return n
}
