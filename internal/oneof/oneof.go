// Package oneof holds lists of words that a package above the settings fills as it starts.
package oneof

import "slices"

// The names of the lists. A setting takes its words from one with the tag oneof:"@name".
const (
	Pathways     = "pathways"
	TextPathways = "text pathways"
)

var lists = map[string][]string{}

// Add is for an init function.
func Add(list, word string) { lists[list] = append(lists[list], word) }

// Words returns those of a list, sorted.
func Words(list string) []string { return slices.Sorted(slices.Values(lists[list])) }
