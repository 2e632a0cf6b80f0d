// Package lengths reads distributions of lengths, in tokens, turns or seconds, and draws from them.
package lengths

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"
)

// Most is the longest length.
const Most = 1 << 20

// A Unit is what a distribution counts. A draw outside its bounds is moved to the nearer.
type Unit struct {
	least, most float64
	whole       bool
	name, forms string // for errors
}

// The units.
var (
	Tokens  = Unit{1, Most, true, "a length", "uniform(100,900), normal(512,128), lognormal(512,300), or lengths with weights, such as 128:70,2048:30"}
	Turns   = Unit{1, 10_000, true, "a number of turns", "uniform(1,9), normal(5,2), lognormal(5,4), or numbers with weights, such as 1:60,8:40"}
	Seconds = Unit{0, 86_400, false, "a pause in seconds", "seconds, as uniform(2,8), normal(5,1), lognormal(5,4), or with weights, such as 0.5:70,30:30"}
)

// A Distribution gives lengths in one unit.
type Distribution struct {
	unit    Unit
	kind    string    // uniform, normal or lognormal; empty for a mix
	a, b    float64   // its two parameters
	lengths []float64 // of a mix
	weights []float64 // of each
}

// Or returns the distribution of a setting that has been validated, or of one length if that is unset.
func (u Unit) Or(setting string, fixed float64) Distribution {
	if d, err := u.Parse(setting); err == nil {
		return d
	}
	return Distribution{unit: u, lengths: []float64{fixed}, weights: []float64{1}}
}

// number has at most two decimals, since 1,024 and 1.024 may both be a thousand.
const number = `(\d+(?:\.\d{1,2})?|0?\.\d+)`

var (
	named   = regexp.MustCompile(`^(uniform|normal|lognormal)\(` + number + `[,;]` + number + `\)$`)
	mixPart = regexp.MustCompile(`^` + number + `(?::(\d*\.?\d+)%?)?$`)
)

func (u Unit) errForm() error { return errors.New("want " + u.forms) }
func (u Unit) errSize() error {
	return fmt.Errorf("%s must be from %.0f to %.0f", u.name, u.least, u.most)
}

// Parse reads a distribution, in any letter case and with any spaces around its numbers.
func (u Unit) Parse(text string) (Distribution, error) {
	compact := aroundSigns.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "$1")
	parse := u.parseMix
	if strings.Contains(compact, "(") {
		parse = u.parseNamed
	}
	d, err := parse(compact)
	if err != nil {
		return d, fmt.Errorf("%.80q: %w", text, err)
	}
	d.unit = u
	return d, nil
}

var aroundSigns = regexp.MustCompile(`\s*([(),;:%])\s*`)

func (u Unit) parseNamed(text string) (d Distribution, err error) {
	m := named.FindStringSubmatch(text)
	if m == nil {
		return d, u.errForm()
	}
	d.kind = m[1]
	d.a, _ = strconv.ParseFloat(m[2], 64) // digits; too many give an infinity
	d.b, _ = strconv.ParseFloat(m[3], 64)
	switch {
	case d.a < u.least || max(d.a, d.b) > u.most:
		return d, u.errSize()
	case d.kind == "uniform" && d.b < d.a:
		return d, errors.New("the shortest comes first")
	case d.kind == "lognormal" && d.a == 0:
		return d, errors.New("the mean comes first, and must be above 0")
	}
	return d, nil
}

func (u Unit) parseMix(text string) (d Distribution, err error) {
	parts := strings.Split(strings.ReplaceAll(text, ";", ","), ",")
	for _, part := range parts {
		m := mixPart.FindStringSubmatch(part)
		if m == nil || m[2] == "" && len(parts) > 1 || u.whole && strings.Contains(m[1], ".") { // 1,024 could be one length or two
			return d, u.errForm()
		}
		length, _ := strconv.ParseFloat(m[1], 64) // they are digits
		weight, _ := strconv.ParseFloat(cmp.Or(m[2], "1"), 64)
		switch {
		case length < u.least || length > u.most:
			return d, u.errSize()
		case weight <= 0 || weight > 1e12:
			return d, errors.New("a weight must be above 0, and at most 1e12")
		}
		d.lengths = append(d.lengths, length)
		d.weights = append(d.weights, weight)
	}
	return d, nil
}

// String returns the same text for every spelling of d.
func (d Distribution) String() string {
	if d.kind != "" {
		return fmt.Sprintf("%s(%s,%s)", d.kind, decimal(d.a), decimal(d.b))
	}
	parts := make([]string, len(d.lengths))
	for i, length := range d.lengths {
		parts[i] = decimal(length) + ":" + decimal(d.weights[i])
	}
	return strings.Join(parts, ",")
}

func decimal(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

// Draw returns one length in a whole unit.
func (d Distribution) Draw(random *rand.Rand) int { return int(math.Round(d.draw(random))) }

// DrawTime returns one length in Seconds.
func (d Distribution) DrawTime(random *rand.Rand) time.Duration {
	return time.Duration(math.Round(d.draw(random) * float64(time.Second)))
}

func (d Distribution) draw(random *rand.Rand) (length float64) {
	switch {
	case d.kind == "uniform" && d.unit.whole:
		length = math.Floor(d.a + random.Float64()*(d.b-d.a+1))
	case d.kind == "uniform":
		length = d.a + random.Float64()*(d.b-d.a)
	case d.kind == "normal":
		length = d.a + d.b*random.NormFloat64()
	case d.kind == "lognormal":
		variance := math.Log1p(d.b * d.b / (d.a * d.a))
		length = d.a * math.Exp(math.Sqrt(variance)*random.NormFloat64()-variance/2)
	default:
		i, left := 0, random.Float64()*floats.Sum(d.weights)
		for ; i < len(d.weights)-1 && left >= d.weights[i]; i++ {
			left -= d.weights[i]
		}
		length = d.lengths[i]
	}
	return min(max(length, d.unit.least), d.unit.most)
}

// Mean returns about the mean length, in a whole unit.
func (d Distribution) Mean() int {
	switch d.kind {
	case "uniform":
		return int(d.a+d.b) / 2
	case "":
		return int(math.Round(floats.Dot(d.lengths, d.weights) / floats.Sum(d.weights)))
	}
	return int(d.a)
}
