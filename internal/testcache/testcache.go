// Package testcache keeps go test from replaying a result that depends on more than it can see.
package testcache

import (
	"flag"
	"os"
)

// Never keeps go test from replaying this run: it saves no result whose log
// of inputs is gone. Where the file cannot be removed, -count=1 does the same.
func Never() {
	if log := flag.Lookup("test.testlogfile"); log != nil && log.Value.String() != "" {
		_ = os.Remove(log.Value.String())
	}
}
