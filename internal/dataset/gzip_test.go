package dataset_test

import (
	"compress/gzip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func gzipped(t *testing.T, text string) string {
	var b strings.Builder
	w, err := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	require.NoError(t, err)
	_, err = w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return b.String()
}

func TestDamagedGzipIsRefused(t *testing.T) {
	for name, text := range map[string]string{
		"p.txt.gz": "a prompt\n", "p.csv.gz": "prompt\nab\n", "p.jsonl.gz": `{"prompt": "a"}` + "\n", "p.json.gz": "{\n\"prompt\": \"a\"}",
	} {
		sizes := []int{1}
		if !testing.Short() {
			sizes = append(sizes, 1+1<<20/len(text)) // beyond the head of the file
		}
		for _, repeats := range sizes {
			whole := gzipped(t, strings.Repeat(text, repeats))
			_, err := prompts(write(t, name, whole[:len(whole)-9]))
			assert.ErrorContains(t, err, "the gzip data is cut short", name)
			_, err = prompts(write(t, name, whole[:len(whole)-1]+"\xff"))
			assert.ErrorContains(t, err, "the gzip data is damaged", name)
		}
	}
}

func TestLimitsHoldAfterUnpacking(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: unpacks 100 MiB")
	}
	for _, tc := range []struct{ name, start, repeated, want string }{
		{"p.gz", "", "a", "line 1: longer than the limit of 32 MiB"},
		{"p.json.gz", `["`, "a", "longer than the limit of 32 MiB"},
		{"p.csv.gz", "prompt\n\"", "a", "the row from line 2: longer than the limit of 32 MiB"},
		{"p.csv.gz", "id,prompt\n", ",", "the row from line 2: the row is over the limit of 1000000 separators"},
	} {
		// Members of a gzip file may follow one another, so this unpacks to 8 GiB.
		file := gzipped(t, tc.start) + strings.Repeat(gzipped(t, strings.Repeat(tc.repeated, 8<<20)), 1024)
		_, err := prompts(write(t, tc.name, file))
		assert.ErrorContains(t, err, tc.want)
	}
}
