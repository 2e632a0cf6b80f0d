package baseline

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestProbeFiles(t *testing.T) {
	root := fstest.MapFS{}
	add := func(path, text string) { root[path] = &fstest.MapFile{Data: []byte(text + "\n")} }
	device := func(addr, class, vendor string) {
		for name, text := range map[string]string{"class": class, "vendor": vendor, "device": "0x74a1"} {
			add("sys/bus/pci/devices/"+addr+"/"+name, text)
		}
	}
	assert.Equal(t, "s-a-0cpu", probeFiles(root).name("s", "a"))

	add("proc/cpuinfo", "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n\nprocessor\t: 1")
	add("proc/meminfo", "MemTotal:       16374584 kB\nMemFree: 1 kB")
	add("proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: \t\t NVIDIA L4\nIRQ: 9")
	device("0000:01:00.0", "0x030200", "0x10de")
	device("0000:02:00.0", "0x120000", "0x1002")
	device("0000:03:00.0", "0x030000", "0x1a03") // a server's console
	device("0000:04:00.0", "0x020000", "0x8086") // a network card
	assert.Equal(t, "s-a-0x41-0xd0c-2cpu-16gb-1x-amd-74a1-1x-nvidia-l4", probeFiles(root).name("s", "a"))
}
