package workload

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/tarebench/tare/internal/remark"
)

// blockText returns a prompt of so many tokens, whose first blocks each have the text of their seeds. The rest is fresh.
func blockText(tokens, size, blocks int, s scale, seeds func(block int) (uint64, uint64)) string {
	blocks = min(blocks, (tokens+size-1)/size)
	// The chat template takes the place of the first tokens, but every block keeps a word.
	words, written := max(s.words(tokens-s.template()), blocks, 1), 0
	text := make([]byte, 0, wordBytes*words)
	for k := range blocks {
		end := min(max(s.words((k+1)*size-s.template()), k+1), words)
		seed1, seed2 := seeds(k)
		text = appendVaried(text, end-written, seed1, seed2)
		written = end
	}
	return asText(appendVaried(text, words-written, rand.Uint64(), rand.Uint64()))
}

// misfits counts the requests whose ids are too many or too few for blocks of a size, among all that have ids.
func (t *trace) misfits(size int) (n, of int) {
	for _, r := range t.requests {
		if r.blocks == nil {
			continue
		}
		of++
		if whole := int(r.input) / size; len(r.blocks) < whole || len(r.blocks) > whole+1 {
			n++
		}
	}
	return n, of
}

// chooseBlockTokens takes the size that is set, or else the format's, unless nearly all of the file fits another.
func (t *trace) chooseBlockTokens(asBefore bool) {
	const usualLargest, mayMisfit = 1 << 14, 0.1
	usual := cmp.Or(t.format.BlockTokens, 512)
	t.blockTokens = cmp.Or(t.cfg.BlockTokens, usual)
	fits := func(size int) bool {
		n, of := t.misfits(size)
		return float64(n) <= mayMisfit*float64(of)
	}
	if t.cfg.BlockTokens > 0 || asBefore || fits(usual) {
		return
	}
	var sizes []int
	for size := 1; size <= usualLargest; size *= 2 {
		sizes = append(sizes, size)
	}
	distance := func(size int) float64 { return math.Abs(math.Log(float64(size) / float64(usual))) }
	slices.SortFunc(sizes, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
	longest := slices.MaxFunc(t.requests, func(a, b traced) int { return len(a.blocks) - len(b.blocks) })
	sizes = append(sizes, (int(longest.input)+len(longest.blocks)-1)/len(longest.blocks))
	if i := slices.IndexFunc(sizes, fits); i >= 0 {
		t.blockTokens = sizes[i]
	}
}

func (t *trace) blockRemarks() (remarks remark.List) {
	misfits, all := t.misfits(t.blockTokens)
	if all > 0 && t.cfg.BlockTokens == 0 && t.blockTokens > t.format.BlockTokens && t.format.BlockTokens > 0 {
		remarks.Warnf("%s has as many hash ids as blocks of %d tokens take; if they are of %d, and cover only the start of a prompt, set serving.block_tokens",
			traceSetting, t.blockTokens, t.format.BlockTokens)
	}
	if misfits > 0 {
		remarks.Warnf("%s has %d entries with more or fewer hash_ids than their length takes at %d tokens a block, so their prefixes are not as recorded; serving.block_tokens sets that size",
			traceSetting, misfits, t.blockTokens)
	}
	return remarks
}

// findPrefixes sets how much of each request a cache without bounds would have.
func (t *trace) findPrefixes() {
	held := map[uint64]int32{} // tokens, by the hash of the ids up to a block
	size := int32(t.blockTokens)
	for i := range t.requests {
		r := &t.requests[i]
		var prefix uint64
		for k, id := range r.blocks {
			start := int32(k) * size
			if start >= r.input {
				break
			}
			prefix = bits.RotateLeft64(prefix*0x9e3779b97f4a7c15, 32) + id + 1
			tokens := min(size, r.input-start)
			if r.cached == start {
				r.cached += min(held[prefix], tokens)
			}
			held[prefix] = max(held[prefix], tokens)
		}
	}
}
