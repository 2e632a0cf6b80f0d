package settings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/remark"
)

func TestSweep(t *testing.T) {
	for _, text := range []string{
		"sweep: concurrency=50, 200.0; serving.rate=1,2; text.server_tpoc_ms=10,20;",
		"sweep:\n  concurrency: [50, 200]\n  serving.rate: 1,2\n  text: {server-tpoc-ms: [10, 20]}",
		"sweep:\n  - concurrency=50,200\n  - serving.rate=1,2\n  - text.server_tpoc_ms=10,20",
	} {
		p, err := loadText[Preflight](t, text)
		require.NoError(t, err)
		variants, err := Sweep(p)
		require.NoError(t, err)
		require.Len(t, variants, 4)
		p.Sweep, p.Concurrency, p.Text.ServerTPOC = "", 200, 10*time.Millisecond
		swept := []remark.Setting{{Name: "concurrency", Value: "200"}, {Name: "text.server_tpoc_ms", Value: "10"}}
		assert.Equal(t, Variant[Preflight]{"concurrency=200/text.server_tpoc_ms=10", swept, p}, variants[2])
	}
}

func TestSweepLeavesOutTheOtherStruct(t *testing.T) {
	g := Defaults[Gates]()
	g.Sweep = "concurrency=1,2"
	variants, err := Sweep(g)
	require.NoError(t, err)
	assert.Nil(t, variants)

	g.Sweep, g.Serving.Concurrency = "concurrency=1,2;serving.concurrency=3,4", new(9)
	variants, err = Sweep(g)
	require.NoError(t, err)
	require.Len(t, variants, 2)
	assert.Equal(t, []int{3, 4, 9}, []int{*variants[0].Config.Serving.Concurrency, *variants[1].Config.Serving.Concurrency, *g.Serving.Concurrency})
}

func TestBadSweeps(t *testing.T) {
	const many = "=1,2,3,4,5,6,7,8,9,10,11;"
	for spec, want := range map[string]string{
		"concurrency":            "want names with values",
		"concurency=1":           "did you mean concurrency?",
		"workers=1,":             "empty value",
		"workers=1,1.0":          `the value "1" twice`,
		"workers=1;workers=2":    "swept twice",
		"ttft.repeats=0":         "out of range",
		"config=a,b":             "cannot be swept",
		"via=http://127.0.0.1:1": "via needs mock_addr",

		"workers" + many + "concurrency" + many + "num_sessions" + many: "more than 1000 combinations",
	} {
		p := Defaults[Preflight]()
		p.Sweep = spec
		_, err := Sweep(p)
		assert.ErrorContains(t, err, want, spec)
	}
}
