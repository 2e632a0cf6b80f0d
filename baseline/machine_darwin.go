package baseline

import "golang.org/x/sys/unix"

// probe lists no GPU: on Apple silicon it is part of the chip that is named.
func probe() (h hardware) {
	h.cpu, _ = unix.Sysctl("machdep.cpu.brand_string")
	h.memory, _ = unix.SysctlUint64("hw.memsize")
	cpus, _ := unix.SysctlUint32("hw.logicalcpu_max")
	h.cpus = int(cpus)
	return h
}
