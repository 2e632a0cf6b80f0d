package baseline

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPathsAreSafeAndDistinct(t *testing.T) {
	s := Store{t.TempDir()}
	long := strings.Repeat("long.", 200)
	seen := map[string]bool{}
	for _, name := range []string{
		"org/name:tag", "org-name-tag", "Org/Name:Tag", "../x", `..\x`, "/x", "x", "X", "x.", "..", ".", "", ".git",
		"nul", "con.txt", "模型", "模形", "a\x00\n", "caf\xe9", long + "a", long + "b",
	} {
		for _, k := range []Key{{Machine: "m", Check: "c", Model: name}, {Machine: name, Check: "c", Model: "m"}} {
			rel, err := filepath.Rel(s.Dir, s.Path(k))
			require.NoError(t, err)
			assert.Regexp(t, `^[a-z0-9_][a-z0-9_.-]{0,120}/c-[a-z0-9_.-]{12,70}\.json$`, filepath.ToSlash(rel))
			assert.NotRegexp(t, `^(nul|con)[./\\]|\.[/\\]`, rel)
			assert.False(t, seen[rel], rel)
			seen[rel] = true

			require.NoError(t, s.Add(k, nil, testRun("x")))
			_, err = s.Load(k)
			require.NoError(t, err)
		}
	}
	assert.NotEqual(t, s.Path(Key{Workload: map[string]string{"a": "bc"}}), s.Path(Key{Workload: map[string]string{"ab": "c"}}))
	assert.Equal(t, s.Path(Key{}), s.Path(Key{Workload: map[string]string{}}))
}

func TestHostOf(t *testing.T) {
	for url, want := range map[string]string{
		"https://u:p@LLM.Example.com.:8443/v1": "llm.example.com",
		"http://[2001:DB8:0::1]:80":            "2001:db8::1",
		"http://192.0.2.1":                     "192.0.2.1",
		"http://LocalHost:8000":                "",
		"http://127.0.0.2:8000":                "",
		"http://0.0.0.0:8000":                  "",
		"ws://[::1]:8000":                      "",
		"":                                     "",
	} {
		assert.Equal(t, want, HostOf(url), url)
	}
}

func TestMachineNames(t *testing.T) {
	const gib = 1 << 30
	for want, h := range map[string]hardware{
		"linux-amd64-amd-epyc-7763-4cpu-16gb":           {cpu: "AMD EPYC 7763 64-Core Processor", cpus: 4, memory: 15.5 * gib},
		"linux-amd64-intel-xeon-e5-2673-v4-2cpu-8gb":    {cpu: "Intel(R) Xeon(R) CPU E5-2673 v4 @ 2.30GHz", cpus: 2, memory: 7 * gib},
		"linux-amd64-8cpu-24gb-1x-amd-a-2x-nvidia-h100": {cpus: 8, memory: 24 * gib, gpus: []string{"NVIDIA H100", "AMD A", "NVIDIA H100"}},
	} {
		assert.Equal(t, want, h.name("linux", "amd64"))
	}
	long := strings.Repeat("x", 40)
	crowded := hardware{cpu: long, gpus: []string{long + "a", long + "b"}}.name("linux", "amd64")
	for _, name := range []string{ThisMachine(), crowded} {
		assert.Equal(t, name, folderName(name))
	}
}
