package stats

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
)

// Each end of an interval is wrong with at most the given chance. It is infinite if the samples are too few for that.

// Interval bounds a quantile, such as 0.5, by order statistics. For the median that is the sign test.
func (s Set) Interval(share, chance float64) (low, high float64) {
	return s.between(BinomialRank(len(s), share, chance), BinomialRank(len(s), 1-share, chance))
}

// between returns the samples that have so many others below and above them.
func (s Set) between(below, above int) (low, high float64) {
	low, high = math.Inf(-1), math.Inf(1)
	if below >= 0 {
		low = s[below]
	}
	if above >= 0 {
		high = s[len(s)-1-above]
	}
	return low, high
}

// BinomialRank returns the largest k such that n trials, each with the probability p, give at most
// k successes with no more than the given chance. It is -1 if n is too small for any.
func BinomialRank(n int, p, chance float64) int {
	logTerm, sum := float64(n)*math.Log1p(-p), 0.0 // logarithms, since the first terms underflow
	for k := range n {
		sum += math.Exp(logTerm)
		if sum > chance {
			return k - 1
		}
		logTerm += math.Log(float64(n-k) / float64(k+1) * p / (1 - p))
	}
	return n - 1
}

// SignedRankInterval bounds the centre of a symmetric distribution, by Wilcoxon's test on the means of all pairs.
func (s Set) SignedRankInterval(chance float64) (low, high float64) {
	rank := signedRank(len(s), chance)
	if rank < 0 {
		return math.Inf(-1), math.Inf(1)
	}
	return s.meanOfAPair(rank), s.meanOfAPair(len(s)*(len(s)+1)/2 - 1 - rank)
}

// meanOfAPair returns the mean that has so many below it, among those of all pairs. It halves the range of values,
// since counting the means up to one takes a single pass, and to list them all takes the square of that.
func (s Set) meanOfAPair(rank int) float64 {
	low, high := s[0], s[len(s)-1]
	for low < high {
		middle := low + (high-low)/2
		if middle == high { // they are neighbours among floats
			middle = low
		}
		upTo, under, over := 0, low, high // the means up to the middle, and the nearest on each side of it
		for i, j := 0, len(s)-1; i < len(s); i++ {
			for j >= i && (s[i]+s[j])/2 > middle {
				j--
			}
			if j >= i {
				upTo += j - i + 1
				under = max(under, (s[i]+s[j])/2)
			}
			if next := max(j+1, i); next < len(s) {
				over = min(over, (s[i]+s[next])/2)
			}
		}
		if upTo > rank {
			high = under
		} else {
			low = over
		}
	}
	return low
}

// signedRank is BinomialRank for the sum of the ranks from 1 to n, each taken with the probability 1/2.
func signedRank(n int, chance float64) int {
	const mostExact = 20
	total := n * (n + 1) / 2
	if n > mostExact { // the normal approximation errs on the safe side in the tails
		return int(math.Floor(float64(total)/2 - 0.5 + distuv.UnitNormal.Quantile(chance)*math.Sqrt(float64(total*(2*n+1))/12)))
	}
	ways := make([]float64, total+1)
	ways[0] = 1
	for rank := 1; rank <= n; rank++ {
		for sum := total; sum >= rank; sum-- {
			ways[sum] += ways[sum-rank]
		}
	}
	k, sum := -1, ways[0]
	for ; math.Ldexp(sum, -n) <= chance; sum += ways[k+1] {
		k++
	}
	return k
}

// ShareInterval bounds a share from k successes in n trials, after Clopper and Pearson.
func ShareInterval(k, n, chance float64) (low, high float64) {
	high = 1
	if k > 0 {
		low = quantile(distuv.Beta{Alpha: k, Beta: n - k + 1}, chance)
	}
	if k < n {
		high = quantile(distuv.Beta{Alpha: k + 1, Beta: n - k}, 1-chance)
	}
	return low, high
}

// StudentsT returns how many standard errors a mean exceeds with the given chance.
func StudentsT(freedom, chance float64) float64 {
	return quantile(distuv.StudentsT{Sigma: 1, Nu: freedom}, 1-chance)
}

// quantiles keeps those that have been worked out. Each takes a search, and every look at a run asks for the same few.
var quantiles sync.Map

func quantile(of distuv.Quantiler, p float64) float64 {
	type key struct {
		of distuv.Quantiler
		p  float64
	}
	q, known := quantiles.Load(key{of, p})
	if !known {
		q = of.Quantile(p)
		quantiles.Store(key{of, p}, q)
	}
	return q.(float64)
}

// FisherP returns the one-sided p-value of Fisher's exact test: the chance that equal
// sides would have at least so many of their failures after.
func FisherP(failedBefore, before, failedAfter, after int) (p float64) {
	logChoose := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	total := failedBefore + failedAfter
	for k := failedAfter; k <= min(total, after); k++ {
		p += math.Exp(logChoose(after, k) + logChoose(before, total-k) - logChoose(before+after, total))
	}
	return p
}
