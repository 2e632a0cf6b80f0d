package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachMeanOfAPairIsThatOfTheSortedList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 200 {
		values := make([]float64, 1+random.IntN(12))
		for i := range values {
			values[i] = random.NormFloat64()
			if trial%2 == 0 { // with ties
				values[i] = math.Round(3*values[i]) / 10
			}
		}
		s := Of(values)
		var means []float64
		for i, a := range s {
			for _, b := range s[i:] {
				means = append(means, (a+b)/2)
			}
		}
		for rank, want := range Of(means) {
			require.Equal(t, want, s.meanOfAPair(rank), "%d of %v", rank, s)
		}
	}
}
