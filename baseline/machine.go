package baseline

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// ThisMachine names this machine by its hardware, such as
// linux-amd64-amd-epyc-7763-4cpu-16gb or
// linux-amd64-intel-xeon-platinum-8480-224cpu-2048gb-8x-nvidia-h100-80gb-hbm3.
// A pool of like CI runners therefore shares one name. The host name, the CPUs
// that this process is confined to and a container's quota play no part.
func ThisMachine() string { return thisMachine() }

var thisMachine = sync.OnceValue(func() string {
	h := probe()
	h.cpus = cmp.Or(h.cpus, runtime.NumCPU())
	return h.name(runtime.GOOS, runtime.GOARCH)
})

// hardware is what a system says of itself. What it does not say stays zero.
type hardware struct {
	cpu    string
	cpus   int    // logical
	memory uint64 // bytes
	gpus   []string
}

var modelNoise = regexp.MustCompile(`(?i)\((r|tm)\)|@.*|\b(\d+-core|cpu|processor)\b|\bwith .*`)

func (h hardware) name(system, arch string) string {
	model := func(s string) string { return slug(modelNoise.ReplaceAllString(s, " "), maxModelName) }
	words := []string{system, arch, model(h.cpu), fmt.Sprintf("%dcpu", h.cpus)}
	if h.memory > 0 {
		words = append(words, fmt.Sprintf("%dgb", nominalGiB(h.memory)))
	}
	count := map[string]int{}
	for _, gpu := range h.gpus {
		count[model(gpu)]++
	}
	for _, gpu := range slices.Sorted(maps.Keys(count)) {
		words = append(words, fmt.Sprintf("%dx", count[gpu]), gpu)
	}
	name := joinWords(words...)
	if len(name) > maxMachineName {
		sum := digest(name)
		return joinWords(strings.TrimRight(name[:maxMachineName-len(sum)-1], "-."), sum)
	}
	return name
}

// nominalGiB rounds up to 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on. A kernel
// reports a few percent less than is installed, by an amount that changes with
// its version, so the steps lie just above the sizes that machines are sold in.
func nominalGiB(memory uint64) int {
	gib := float64(memory) / (1 << 30) / 1.02
	for n := 1; ; n *= 2 {
		for _, step := range []int{n, n + n/2} {
			if gib <= float64(step) {
				return step
			}
		}
	}
}
