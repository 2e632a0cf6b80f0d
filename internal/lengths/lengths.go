// Package lengths reads distributions of token counts, and draws from them.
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

	"gonum.org/v1/gonum/floats"
)

// Most is the longest length.
const Most = 1 << 20

// A Distribution gives lengths from 1 to Most. A draw outside those is moved to the nearer.
type Distribution struct {
	kind    string    // uniform, normal or lognormal; empty for a mix
	a, b    float64   // its two parameters
	lengths []int     // of a mix
	weights []float64 // of each
}

// Fixed returns the distribution of one length.
func Fixed(length int) Distribution {
	return Distribution{lengths: []int{length}, weights: []float64{1}}
}

var (
	named   = regexp.MustCompile(`^(uniform|normal|lognormal)\((\d+(?:\.\d{1,2})?)[,;](\d+(?:\.\d{1,2})?)\)$`)
	mixPart = regexp.MustCompile(`^(\d{1,9})(?::(\d*\.?\d+)%?)?$`)

	errForm = errors.New("want uniform(100,900), normal(512,128), lognormal(512,300), or lengths with weights, such as 128:70,2048:30")
	errSize = fmt.Errorf("a length must be from 1 to %d", Most)
)

// Parse reads a distribution, in any letter case and with any spaces around its numbers.
func Parse(text string) (Distribution, error) {
	compact := aroundSigns.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "$1")
	parse := parseMix
	if strings.Contains(compact, "(") {
		parse = parseNamed
	}
	d, err := parse(compact)
	if err != nil {
		return d, fmt.Errorf("%.80q: %w", text, err)
	}
	return d, nil
}

var aroundSigns = regexp.MustCompile(`\s*([(),;:%])\s*`)

func parseNamed(text string) (d Distribution, err error) {
	m := named.FindStringSubmatch(text)
	if m == nil {
		return d, errForm
	}
	d.kind = m[1]
	d.a, _ = strconv.ParseFloat(m[2], 64) // digits; too many give an infinity
	d.b, _ = strconv.ParseFloat(m[3], 64)
	switch {
	case d.a < 1 || max(d.a, d.b) > Most:
		return d, errSize
	case d.kind == "uniform" && d.b < d.a:
		return d, errors.New("the shortest length comes first")
	}
	return d, nil
}

func parseMix(text string) (d Distribution, err error) {
	parts := strings.Split(strings.ReplaceAll(text, ";", ","), ",")
	for _, part := range parts {
		m := mixPart.FindStringSubmatch(part)
		if m == nil || m[2] == "" && len(parts) > 1 { // 1,024 could be one length or two
			return d, errForm
		}
		length, _ := strconv.Atoi(m[1]) // they are digits
		weight, _ := strconv.ParseFloat(cmp.Or(m[2], "1"), 64)
		switch {
		case length < 1 || length > Most:
			return d, errSize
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
		parts[i] = fmt.Sprintf("%d:%s", length, decimal(d.weights[i]))
	}
	return strings.Join(parts, ",")
}

func decimal(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

// Draw returns one length.
func (d Distribution) Draw(random *rand.Rand) int {
	var length float64
	switch d.kind {
	case "uniform":
		length = math.Floor(d.a + random.Float64()*(d.b-d.a+1))
	case "normal":
		length = d.a + d.b*random.NormFloat64()
	case "lognormal":
		variance := math.Log1p(d.b * d.b / (d.a * d.a))
		length = d.a * math.Exp(math.Sqrt(variance)*random.NormFloat64()-variance/2)
	default:
		i, left := 0, random.Float64()*floats.Sum(d.weights)
		for ; i < len(d.weights)-1 && left >= d.weights[i]; i++ {
			left -= d.weights[i]
		}
		length = float64(d.lengths[i])
	}
	return int(min(max(math.Round(length), 1), Most))
}

// Mean returns about the mean length.
func (d Distribution) Mean() int {
	switch d.kind {
	case "uniform":
		return int(d.a+d.b) / 2
	case "":
		sum := 0.0
		for i, length := range d.lengths {
			sum += float64(length) * d.weights[i]
		}
		return int(math.Round(sum / floats.Sum(d.weights)))
	}
	return int(d.a)
}
