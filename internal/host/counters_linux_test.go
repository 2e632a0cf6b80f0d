package host

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func files(contents map[string]string) func(string) string {
	return func(name string) string { return contents[name] }
}

func TestStolen(t *testing.T) {
	assert.Equal(t, 4690*time.Millisecond, stolen(files(map[string]string{
		"/proc/stat": "cpu  992 0 973 152078 338 0 17 469 0 0\ncpu0 372 0 468 76313 40 0 3 246 0 0\n",
	})))
	assert.Zero(t, stolen(files(nil)))
}

func TestThrottled(t *testing.T) {
	assert.Equal(t, 7*time.Millisecond, throttled(files(map[string]string{
		"/proc/self/cgroup":                   "0::/pod/runner\n",
		"/sys/fs/cgroup/pod/runner/cpu.stat":  "usage_usec 99\nthrottled_usec 0\n",
		"/sys/fs/cgroup/pod/cpu.stat":         "nr_throttled 3\nthrottled_usec 7000\n",
		"/sys/fs/cgroup/other/group/cpu.stat": "throttled_usec 9000\n",
	})), "the quota of a parent")
	assert.Equal(t, 2*time.Second, throttled(files(map[string]string{
		"/proc/self/cgroup":                   "5:memory:/docker/x\n4:cpu,cpuacct:/docker/x\n",
		"/sys/fs/cgroup/cpu,cpuacct/cpu.stat": "throttled_time 2000000000\n",
	})), "version 1, as a container sees it")
}

func TestCPUTimes(t *testing.T) {
	got := cpuTimesOf(files(map[string]string{
		"/proc/stat":         "cpu  900 30 70 152078 338 0 17 200 0 0\n",
		"/proc/pressure/cpu": "some avg10=0.01 avg60=1.67 avg300=9.08 total=1500\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=7\n",
	}))
	assert.Equal(t, cpuTimes{at: got.at, waited: 1500 * time.Microsecond, wanted: 12 * time.Second, stolen: 2 * time.Second}, got)
}
