//go:build unix && !linux

package launch

import (
	"os"
	"time"
)

func executable() (string, error) { return os.Executable() }

// adoptOrphans cannot do so here, which leaves the process group.
func adoptOrphans() func(shell int, grace time.Duration) stopper { return newGroupStopper }
