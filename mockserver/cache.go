package mockserver

import (
	"hash/maphash"
	"sync"
)

const (
	cacheBlock  = 16      // tokens are cached this many at a time
	cacheBlocks = 1 << 21 // in each of the two generations: some ten minutes of a production trace
)

var cacheSeed = maphash.MakeSeed()

// A prefixCache remembers the prompts that an engine has read. When it is full,
// it forgets the older of two generations.
type prefixCache struct {
	mu         sync.Mutex
	fresh, old map[uint64]bool // hashes of prefixes
}

// use stores a prompt, and returns how many of its first tokens were there. As in
// a real engine, the last token is always read anew.
func (c *prefixCache) use(words []string) (cached int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fresh == nil || len(c.fresh) > cacheBlocks {
		c.fresh, c.old = map[uint64]bool{}, c.fresh
	}
	var prefix maphash.Hash
	prefix.SetSeed(cacheSeed)
	for i, word := range words {
		_, _ = prefix.WriteString(word) // a hash takes all
		_ = prefix.WriteByte(' ')
		if (i+1)%cacheBlock != 0 && i != len(words)-1 {
			continue
		}
		key := prefix.Sum64()
		if c.fresh[key] || c.old[key] {
			cached = min(i+1, len(words)-1)
		}
		c.fresh[key] = true
	}
	return cached
}
