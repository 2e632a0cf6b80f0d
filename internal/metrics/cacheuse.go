package metrics

// A CacheUse is what the server's counts say of one measured prompt.
type CacheUse struct {
	Tokens   int // of the whole prompt; 0 if the server does not say
	Cached   int
	Stated   bool // Cached is known; a server that states it elsewhere may leave out a 0
	Inferred bool // Cached is what the count lacks of the priming request's
	Template int  // as in Timed
}

// CacheUses returns one for each measured request of a length and side that gave a token.
func CacheUses(rounds []Sequence, length int, side Side) (uses []CacheUse) {
	for _, round := range rounds {
		for i := range round {
			t := &round[i]
			if t.Length != length || t.Side != side || t.Priming || !t.OK() {
				continue
			}
			use := CacheUse{Tokens: orZero(t.Usage.Prompt), Cached: orZero(t.Usage.Cached), Stated: t.Usage.Cached != nil, Template: t.Template}
			if i > 0 && round[i-1].Priming && t.Usage.Prompt != nil {
				use = use.afterPriming(orZero(round[i-1].Usage.Prompt))
			}
			uses = append(uses, use)
		}
	}
	return uses
}

// afterPriming takes the count of the same prompt when it was cold. Some servers leave
// cached tokens out of their count.
func (use CacheUse) afterPriming(whole int) CacheUse {
	if lacking := whole - use.Tokens; lacking > whole/10 {
		use.Tokens = whole
		use.Inferred = use.Cached == 0
		use.Cached = max(use.Cached, lacking)
		use.Stated = true
	}
	return use
}

// FewestPromptTokens returns the server's lowest count of the prompts of each length
// that it counted.
func FewestPromptTokens(rounds []Sequence, lengths []int) map[int]int {
	fewest := map[int]int{}
	for _, length := range lengths {
		for _, use := range CacheUses(rounds, length, Candidate) {
			if use.Tokens > 0 && (fewest[length] == 0 || use.Tokens < fewest[length]) {
				fewest[length] = use.Tokens
			}
		}
	}
	return fewest
}
