//go:build !linux && !darwin && !windows

package baseline

// probe knows nothing here, so the name has only the system and the CPU count.
func probe() hardware { return hardware{} }
