// Package spool keeps in a temporary file what is too large for memory.
package spool

import (
	"fmt"
	"os"
	"runtime"
)

// New returns an empty file that goes away when it is no longer reachable, or the process ends.
// Windows cannot remove an open file, so there one is left if the process ends first.
func New() (*os.File, error) {
	f, err := os.CreateTemp("", "tare-spool-*")
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary file: %w", err)
	}
	if os.Remove(f.Name()) != nil {
		runtime.AddCleanup(f, func(name string) { _ = os.Remove(name) }, f.Name())
	}
	return f, nil
}
