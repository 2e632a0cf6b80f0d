//go:build !linux

package baseline

import "errors"

// stageUnnamed needs files without a name, which only Linux has.
func stageUnnamed(string, []byte) error { return errors.ErrUnsupported }
