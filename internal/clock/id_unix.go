//go:build unix && !darwin

package clock

import "golang.org/x/sys/unix"

const monotonicID = unix.CLOCK_MONOTONIC
