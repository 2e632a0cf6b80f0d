//go:build unix

package launch

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// endless stands for processes that keep coming, and that no signal ends.
type endless struct{ firstKill time.Time }

func (*endless) terminate(time.Time) bool { return true }

func (e *endless) kill() []string {
	if e.firstKill.IsZero() {
		e.firstKill = time.Now()
	}
	return []string{"process 7 (server)"}
}

func TestAStopIsBoundedAndNamesWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		orphaned := make(chan struct{})
		for _, patience := range []time.Duration{3 * Grace, 0} {
			s, began := new(endless), time.Now()
			assert.Equal(t, []string{"process 7 (server)"}, stopAll(s, Grace, nil, orphaned))
			assert.Equal(t, patience, s.firstKill.Sub(began))
			if patience > 0 {
				close(orphaned)
			}
		}
	})
}
