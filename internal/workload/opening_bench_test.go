package workload_test

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkOpening starts a run on the first 1,000 requests of a file of the usual size, and of ten
// times that. The file is a pipe, so that it takes no disk, and what is not read is not made.
func BenchmarkOpening(b *testing.B) {
	turn := fmt.Sprintf(`{"from":"human","value":%q},{"from":"gpt","value":%q}`, strings.Repeat("word ", 100), strings.Repeat("text ", 380))
	conversation := `{"id":"x","conversations":[` + strings.Repeat(turn+",", 2) + turn + "]}"
	for _, c := range []struct {
		setting, head, tail string
		entries             int
		entry               func(i int) string
	}{
		{"requests_file", "[" + conversation, "]", 94_000, func(int) string { return ",\n" + conversation }},
		{"trace_file", "Timestamp,Model,Request tokens,Response tokens\n", "", 1_400_000, func(i int) string { return fmt.Sprintf("%d,GPT-4,472,18\n", i) }},
	} {
		for _, times := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/size=%d", c.setting, times), func(b *testing.B) {
				var heap runtime.MemStats
				for b.Loop() {
					r, w, err := os.Pipe()
					require.NoError(b, err)
					go func() {
						defer w.Close()
						out := bufio.NewWriter(w)
						_, err := out.WriteString(c.head)
						for i := 0; i < times*c.entries && err == nil; i++ {
							_, err = out.WriteString(c.entry(i))
						}
						_, _ = out.WriteString(c.tail)
						_ = out.Flush() // the reader may have left
					}()
					work := opened(b, configured(b, fmt.Sprintf("%s=/dev/fd/%d", c.setting, r.Fd()), "num_requests=1000"), 0, 1)
					require.Equal(b, 1000, work.Requests())
					runtime.ReadMemStats(&heap)
					work.Close()
					require.NoError(b, r.Close())
				}
				b.ReportMetric(float64(heap.Sys)/(1<<20), "MiB-reserved")
			})
		}
	}
}
