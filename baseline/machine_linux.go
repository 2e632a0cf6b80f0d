package baseline

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
)

func probe() hardware { return probeFiles(os.DirFS("/")) }

func probeFiles(root fs.FS) (h hardware) {
	read := func(elem ...string) string {
		data, _ := fs.ReadFile(root, path.Join(elem...)) // a missing fact is left out of the name
		return strings.TrimSpace(string(data))
	}

	cpuinfo := read("proc/cpuinfo")
	h.cpus = len(facts(cpuinfo, "processor"))
	// ARM gives no name, only the numbers of its maker and its design.
	arm := fact(cpuinfo, "CPU implementer") + " " + fact(cpuinfo, "CPU part")
	h.cpu = cmp.Or(fact(cpuinfo, "model name"), fact(cpuinfo, "cpu"), arm)

	var kib uint64
	if _, err := fmt.Sscan(fact(read("proc/meminfo"), "MemTotal"), &kib); err == nil {
		h.memory = kib << 10
	}

	devices, _ := fs.Glob(root, "sys/bus/pci/devices/*")
	for _, dev := range devices {
		// Classes 03 and 12 are displays and accelerators. The list of makers leaves
		// out the consoles of servers and virtual machines.
		class, maker := read(dev, "class"), gpuMakers[read(dev, "vendor")]
		if maker == "" || !strings.HasPrefix(class, "0x03") && !strings.HasPrefix(class, "0x12") {
			continue
		}
		named := fact(read("proc/driver/nvidia/gpus", path.Base(dev), "information"), "Model")
		h.gpus = append(h.gpus, cmp.Or(named, maker+" "+strings.TrimPrefix(read(dev, "device"), "0x")))
	}
	return h
}

// gpuMakers is by PCI vendor id.
var gpuMakers = map[string]string{"0x10de": "nvidia", "0x1002": "amd", "0x8086": "intel", "0x1da3": "habana"}

// facts returns the values of the "name: value" lines of text with that name.
func facts(text, name string) (values []string) {
	for line := range strings.Lines(text) {
		if n, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(n) == name {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func fact(text, name string) string { return cmp.Or(facts(text, name)...) }
