package clock

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// The runtime's own clock ticks too coarsely here, so use the performance counter.
var (
	kernel32  = windows.NewLazySystemDLL("kernel32.dll")
	counter   = kernel32.NewProc("QueryPerformanceCounter")
	frequency = query(kernel32.NewProc("QueryPerformanceFrequency"))
)

func query(proc *windows.LazyProc) (value int64) {
	_, _, _ = proc.Call(uintptr(unsafe.Pointer(&value))) // documented never to fail
	return value
}

// Now returns the present Time.
func Now() Time {
	ticks := query(counter)
	return Time(ticks/frequency*int64(time.Second) + ticks%frequency*int64(time.Second)/frequency)
}
