// Package mapdiff finds where two sets of named values differ.
package mapdiff

import (
	"maps"
	"slices"
)

// Keys returns, in order, the keys whose values differ or that only one map has.
func Keys(a, b map[string]string) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		x, inA := a[key]
		y, inB := b[key]
		return inA == inB && x == y
	})
}
