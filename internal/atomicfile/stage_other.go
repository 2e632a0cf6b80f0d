//go:build !linux

package atomicfile

import "io"

func stage(path string, write func(io.Writer) error) error { return stageNamed(path, write) }
