//go:build !linux

package clock

import "time"

const canTune = false

func kernelStamps() bool { return false }

// Schedule fires task at the deadline, and again for as long as it asks.
func Schedule(deadline Time, task Task) {
	time.AfterFunc(deadline.Sub(Now()), func() {
		if next := task.Fire(); next != 0 {
			Schedule(next, task)
		}
	})
}
