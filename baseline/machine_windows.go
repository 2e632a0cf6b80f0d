package baseline

import (
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

const (
	firstProcessor  = `HARDWARE\DESCRIPTION\System\CentralProcessor\0`
	displayAdapters = `SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}`
)

func probe() (h hardware) {
	h.cpu = registryString(firstProcessor, "ProcessorNameString")
	h.cpus = int(windows.GetActiveProcessorCount(windows.ALL_PROCESSOR_GROUPS))

	// MEMORYSTATUSEX, which x/sys does not wrap.
	var status struct {
		length, load uint32
		physical     uint64
		_            [6]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	call := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	if ok, _, _ := call.Call(uintptr(unsafe.Pointer(&status))); ok != 0 {
		h.memory = status.physical
	}

	if key, err := registry.OpenKey(registry.LOCAL_MACHINE, displayAdapters, registry.ENUMERATE_SUB_KEYS); err == nil {
		defer key.Close()
		adapters, _ := key.ReadSubKeyNames(0)
		for _, a := range adapters {
			// Microsoft's adapters are virtual, and come and go with remote desktops.
			if name := registryString(displayAdapters+`\`+a, "DriverDesc"); name != "" && !strings.HasPrefix(name, "Microsoft") {
				h.gpus = append(h.gpus, name)
			}
		}
	}
	return h
}

func registryString(path, name string) string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, path, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	value, _, _ := key.GetStringValue(name)
	return value
}
