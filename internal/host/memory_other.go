//go:build !linux

package host

import (
	"math"

	"github.com/pbnjay/memory"
)

// memoryLimit returns the machine's memory.
func memoryLimit() float64 {
	if total := memory.TotalMemory(); total > 0 {
		return float64(total)
	}
	return math.Inf(1)
}
