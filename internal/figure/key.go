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
	ByModel  = "model"
	ByHeader = "group" // the value of the header that group_by_header names
)

// MostGroups bounds the models, and the values of a header, that have figures of their own.
const MostGroups = 256

// OfModel returns the group of a model's requests.
func OfModel(name string) Group { return Group{ByModel, withoutSpaces(name)} }

// OfHeader returns the group of the answers with a value of the header.
func OfHeader(value string) Group { return Group{ByHeader, withoutSpaces(value)} }

// withoutSpaces keeps a name apart from the statistic that follows it in a key.
func withoutSpaces(name string) string { return strings.Join(strings.Fields(name), "_") }

// IsNamed reports whether g is of a model or a header's value.
func (g Group) IsNamed() bool { return g.By == ByModel || g.By == ByHeader }

// Of returns the name of a metric for g, such as "ttft_ms/model=lora-a".
func (g Group) Of(metric string) string { return Key{Metric: metric, Group: g}.String() }

// Parse reads a key as Key.String spells it, such as "ttft_ms/256 p50".
func Parse(text string) (k Key) {
	text, k.Stat, _ = strings.Cut(text, " ")
	metric, group, grouped := strings.Cut(text, "/")
	k.Metric = metric
	if by, value, _ := strings.Cut(group, "="); by == ByModel || by == ByHeader {
		k.Group = Group{by, value}
	} else if turn, ok := strings.CutPrefix(group, ByTurn); ok {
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

// String spells g as a key has it, such as "256", "turn2" or "model=lora-a".
func (g Group) String() string {
	if g.IsNamed() {
		return g.By + "=" + g.Value
	}
	if g.By == ByTurn {
		return ByTurn + g.Value
	}
	return g.Value
}

// Number returns the length or the turn, or else 0.
func (g Group) Number() int {
	if g.IsNamed() {
		return 0
	}
	n, _ := strconv.Atoi(g.Value)
	return n
}
