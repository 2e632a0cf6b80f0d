package dataset

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestANameMayEndInItsUnit(t *testing.T) {
	for unit, endings := range map[time.Duration]string{
		time.Second: "s sec secs second seconds (s)", time.Millisecond: "ms msec millis milliseconds", time.Microsecond: "us usec micros", 0: "time steps",
	} {
		for ending := range strings.FieldsSeq(endings) {
			assert.Equal(t, unit, unitInName("wait_"+ending), ending)
		}
	}
}
