package stats

import (
	"math"
	"slices"
	"sort"
)

// blockSize bounds the room that Blocks has and does not use.
const blockSize = 1 << 16

// Blocks holds any number of samples that are finite and not negative, at eight bytes each. It never copies them.
type Blocks struct {
	blocks []Set
	sorted int // the blocks before this one take no more samples
}

// Add adds one sample.
func (b *Blocks) Add(v float64) {
	if last := len(b.blocks) - 1; last < b.sorted || len(b.blocks[last]) == cap(b.blocks[last]) {
		const first = 256
		b.blocks = append(b.blocks, make(Set, 0, min(first<<min(len(b.blocks)-b.sorted, 16), blockSize)))
	}
	last := &b.blocks[len(b.blocks)-1]
	*last = append(*last, v)
}

// Sets returns all samples, and those added since the call before. They share their memory with b.
func (b *Blocks) Sets() (all, latest []Set) {
	latest = b.blocks[b.sorted:]
	for _, block := range latest {
		slices.Sort(block)
	}
	b.sorted = len(b.blocks)
	return b.blocks, latest
}

// Len returns the number of samples in some sets.
func Len(sets []Set) (n int) {
	for _, s := range sets {
		n += len(s)
	}
	return n
}

// Quantile is Set.Quantile for the union of sets whose samples are not negative.
func Quantile(sets []Set, num, den int) float64 {
	n := Len(sets)
	if n == 0 {
		return math.NaN()
	}
	// Such numbers are in the order of their bits.
	rank, low, high := Rank(n, num, den), uint64(0), math.Float64bits(math.MaxFloat64)
	for low < high {
		middle, upTo := low+(high-low)/2, 0
		for _, s := range sets {
			upTo += sort.Search(len(s), func(i int) bool { return s[i] > math.Float64frombits(middle) })
		}
		if upTo > rank {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return math.Float64frombits(low)
}
