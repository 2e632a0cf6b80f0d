package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A Ramp is a change of a series' level: at once if To follows From, and else by degrees.
type Ramp struct {
	From, To int // the last point at the old level, and the first at the new
	Size     float64
	IsStep   bool

	// Earliest and Latest are as far as From and To may be out, for the noise.
	Earliest, Latest int
}

// FewestForRamps is the shortest series in which a change can be told from noise.
const FewestForRamps = 5

const (
	negligible    = 1e-6 // of a ramp that others leave unexplained, if it is made of them
	mostRamps     = 8
	fewestToCreep = 4 // steps between the ends of a change by degrees
	outlying      = 4 // deviations from its neighbours, beyond which a point is left out

	// In variances of the noise: how much better one more change must fit, and one by degrees than a step; and how much worse a step may in another place.
	rampCost, creepCost, placeCost = 20, 5, 6
)

// A RampRule says what counts as a change.
type RampRule struct {
	Least  float64 // of its size
	Lasts  int     // points that a level must last at an end of the series; one that is undone must last twice as many
	Chance float64 // of finding any in a series of normal noise
}

// Ramps finds the changes of level in a series.
//
// It leaves out lone outliers, adds by least squares the step or slope that fits best until none helps, and
// then takes away each that Student's test, allowing for noise that lasts several points, does not uphold.
func Ramps(values []float64, rule RampRule) []Ramp {
	if len(values) < FewestForRamps {
		return nil
	}
	s := series{RampRule: rule, noise: max(Noise(values), rule.Least/20)}
	places := inliers(values, s.noise)
	if left := len(values) - len(places); left > max(2, len(values)/8) { // so many are the noise itself, as of a figure that takes few values
		moves := floats.SubTo(make([]float64, len(values)-1), values[1:], values[:len(values)-1])
		s.noise = floats.Norm(moves, 2) / math.Sqrt(2*float64(len(moves)))
		places = inliers(values, s.noise)
	}
	if left := len(values) - len(places); left > max(2, len(values)/25) { // so two in a row are no surprise
		s.Lasts++
	}
	for _, i := range places {
		s.values = append(s.values, values[i])
	}
	ramps := s.upheld(s.fitted())
	s.creeps = true
	// A slope that is found first can stand in for two steps, so steps get a try of their own.
	if sloped := s.upheld(s.fitted()); s.misfit(sloped) < s.misfit(ramps) {
		ramps = sloped
	}
	var found []Ramp
	for i, r := range ramps {
		rest := s.fit(without(ramps, i))
		_, size := rest.try(r)
		earliest, latest := rest.reach(r, placeCost*s.noise*s.noise)
		found = append(found, Ramp{From: places[r.From], To: places[r.To], Size: size, IsStep: r.To == r.From+1, Earliest: places[earliest], Latest: places[latest]})
	}
	slices.SortFunc(found, func(a, b Ramp) int { return a.From - b.From })
	return found
}

// Noise estimates the deviation of a series from its level, by the differences of neighbours. Steps and outliers do not move it.
func Noise(values []float64) float64 {
	const medianOfNormal = 0.6745
	var moves []float64
	for i := 1; i < len(values); i++ {
		moves = append(moves, math.Abs(values[i]-values[i-1]))
	}
	return Median(moves) / medianOfNormal / math.Sqrt2
}

// inliers returns the places of the points that lie near the median of those around them, or of those on one side.
func inliers(values []float64, noise float64) (places []int) {
	const around = 3
	last := len(values) - 1
	for i, v := range values {
		isNear := func(from, to int) bool {
			return from >= 0 && to <= last && math.Abs(v-Median(values[from:to+1])) <= outlying*noise
		}
		centre := min(max(i, 1), last-1)
		reach := min(around, centre, last-centre)
		if isNear(centre-reach, centre+reach) || isNear(i-around, i-1) || isNear(i+1, i+around) {
			places = append(places, i)
		}
	}
	return places
}

type series struct {
	RampRule
	values []float64
	noise  float64
	creeps bool // a change may be by degrees
}

func without(ramps []Ramp, i int) []Ramp { return slices.Delete(slices.Clone(ramps), i, i+1) }

// fitted returns more ramps than there may be. The first of a rise and a fall that belong together explains little alone.
func (s series) fitted() (ramps []Ramp) {
	for weak := 0; weak < 2 && len(ramps) < min(mostRamps, (len(s.values)-2)/3); {
		best, gain := s.best(ramps)
		if gain == 0 {
			break
		}
		if gain < rampCost/3*s.noise*s.noise {
			weak++
		}
		ramps = s.refitted(append(ramps, best))
	}
	return ramps
}

// refitted moves each ramp to where it fits best beside the others.
func (s series) refitted(ramps []Ramp) []Ramp {
	for range 2 {
		for i := range ramps {
			if best, gain := s.best(without(ramps, i)); gain > 0 {
				ramps[i] = best
			}
		}
	}
	return ramps
}

func (s series) upheld(ramps []Ramp) []Ramp {
	n := float64(len(s.values))
	for len(ramps) > 0 {
		freedom := n - 1 - 2*float64(len(ramps))
		t := StudentsT(freedom, s.Chance/2/n)
		variance := s.fit(ramps).lastingVariance(freedom)
		weakest, lowest := -1, math.Inf(1)
		for i, r := range ramps {
			gain, size := s.fit(without(ramps, i)).try(r)
			if (gain <= t*t*variance || math.Abs(size) < s.Least || s.isBrief(ramps, i)) && gain < lowest {
				weakest, lowest = i, gain
			}
		}
		if weakest < 0 {
			break
		}
		ramps = s.refitted(without(ramps, weakest))
	}
	return ramps
}

// isBrief reports whether one of some ramps is too near an end of the series, or another that undoes it.
func (s series) isBrief(ramps []Ramp, i int) bool {
	r := ramps[i]
	_, size := s.fit(without(ramps, i)).try(r)
	for j, other := range ramps {
		_, otherSize := s.fit(without(ramps, j)).try(other)
		if size*otherSize < 0 && max(r.To, other.To)-min(r.From, other.From) <= 2*s.Lasts {
			return true
		}
	}
	return r.To < s.Lasts || len(s.values)-1-r.From < s.Lasts
}

// misfit is the sum of squares that some ramps leave, with a price on each.
func (s series) misfit(ramps []Ramp) float64 {
	residuals, price := s.fit(ramps).residuals, 0.0
	for _, r := range ramps {
		price += rampCost
		if r.To > r.From+1 {
			price += creepCost
		}
	}
	return floats.Dot(residuals, residuals) + price*s.noise*s.noise
}

// A fit is what a level and some ramps leave of a series.
type fit struct {
	residuals []float64
	sums      []hinges // of the residuals, and then of each vector of an orthonormal basis of what was fitted
}

// hinges holds for each place the product of a vector with a line that is 0 up to there, and then rises by 1 at each point.
type hinges []float64

func hingesOf(v []float64) hinges {
	h, rest := make(hinges, len(v)), 0.0
	for i := len(v) - 2; i >= 0; i-- {
		rest += v[i+1]
		h[i] = h[i+1] + rest
	}
	return h
}

// dot returns the product of the vector with a ramp from 0 to 1.
func (h hinges) dot(r Ramp) float64 { return (h[r.From] - h[r.To]) / float64(r.To-r.From) }

func (s series) fit(ramps []Ramp) fit {
	f := fit{residuals: slices.Clone(s.values)}
	var basis [][]float64
	for _, r := range append([]Ramp{{From: -1}}, ramps...) { // the first is the level
		v := make([]float64, len(s.values))
		for i := range v {
			v[i] = min(max(float64(i-r.From)/float64(r.To-r.From), 0), 1)
		}
		for _, q := range basis {
			floats.AddScaled(v, -floats.Dot(v, q), q)
		}
		norm := floats.Norm(v, 2)
		if norm*norm < negligible {
			continue
		}
		floats.Scale(1/norm, v)
		floats.AddScaled(f.residuals, -floats.Dot(f.residuals, v), v)
		basis = append(basis, v)
	}
	for _, v := range append([][]float64{f.residuals}, basis...) {
		f.sums = append(f.sums, hingesOf(v))
	}
	return f
}

// try returns by how much one more ramp would lower the sum of squares, and its size.
func (f fit) try(r Ramp) (gain, size float64) {
	length := float64(r.To - r.From)
	unexplained := (length-1)*(2*length-1)/(6*length) + float64(len(f.residuals)-r.To)
	for _, q := range f.sums[1:] {
		unexplained -= q.dot(r) * q.dot(r)
	}
	if unexplained < negligible {
		return 0, 0
	}
	size = f.sums[0].dot(r) / unexplained
	return size * size * unexplained, size
}

// best returns the ramp that fits best beside some others.
func (s series) best(others []Ramp) (best Ramp, gain float64) {
	f, n, score := s.fit(others), len(s.values), math.Inf(-1)
	for from := range n - 1 {
		for to := from + 1; to < n && (s.creeps || to == from+1); to = max(to+1, from+fewestToCreep) {
			g, size := f.try(Ramp{From: from, To: to})
			cost := 0.0
			switch {
			case size == 0:
				continue
			case to > from+1:
				cost = creepCost * s.noise * s.noise
			}
			if g-cost > score {
				best, gain, score = Ramp{From: from, To: to}, g, g-cost
			}
		}
	}
	return best, gain
}

// reach widens a step by the places next to it at which it would fit nearly as well.
func (f fit) reach(r Ramp, slack float64) (from, to int) {
	gain, _ := f.try(r)
	from, to = r.From, r.To
	for at := range len(f.residuals) - 1 {
		if other, _ := f.try(Ramp{From: at, To: at + 1}); other > gain-slack {
			from, to = min(from, at), max(to, at+1)
		}
	}
	return from, to
}

// lastingVariance is that of the residuals, widened as far as each is like the one before. The fit has used some of that likeness up.
func (f fit) lastingVariance(freedom float64) float64 {
	const most = 0.8
	r, n := f.residuals, float64(len(f.residuals))
	squares := floats.Dot(r, r)
	if squares == 0 {
		return 0
	}
	likeness := min(max(floats.Dot(r[1:], r[:len(r)-1])/squares+(n-freedom)/n+1/math.Sqrt(n), 0), most)
	return squares / freedom * (1 + likeness) / (1 - likeness)
}
