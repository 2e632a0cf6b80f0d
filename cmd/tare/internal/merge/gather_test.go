package merge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/cmd/tare/internal/merge"
	"github.com/tarebench/tare/fidelity/report"
)

func TestAFaultyReportIsNamed(t *testing.T) {
	for want, edit := range map[string]func(*report.Report){
		"foreign.*shard.start_at":         func(r *report.Report) { r.Shards[0].StartAt = startAt.Add(time.Second) },
		"foreign.*shard.count":            func(r *report.Report) { r.Shards[0].Count = 4 },
		`foreign.*model\) is "other"`:     func(r *report.Report) { r.Workload["model"] = "other" },
		`foreign.*host\) is "", not`:      func(r *report.Report) { delete(r.Workload, "host") },
		"foreign.*revision":               func(r *report.Report) { r.Commit = "def" },
		"foreign.*clock":                  func(r *report.Report) { r.Clock = "other" },
		"foreign.*definitions":            func(r *report.Report) { r.Definitions++ },
		`cut short, .*: stopped\\nforged`: func(r *report.Report) { r.Shards[0].Complete, r.Reasons = false, []string{"stopped\nforged"} },
		"cut short: it never began":       func(r *report.Report) { r.Shards[0].BeganAt, r.Workload = time.Time{}, nil },
		"damaged.*chunks":                 func(r *report.Report) { r.Totals.Chunks = 1 << 30 },
	} {
		f := steady(3, 30*ms)
		f.edit = inShard(0, edit)
		dirs := f.write(t)
		_, _, err := merged(t, dirs, nil)
		require.Error(t, err, want)
		assert.Regexp(t, `^shard 0 of \d \(node n0, in `+regexp.QuoteMeta(dirs[0])+`\) is `+want+`.*$`, err.Error())
	}
}

func TestAChangedRequestsFileIsNamed(t *testing.T) {
	middleStamp := regexp.MustCompile(`"outputs_ns":\[\d+,(\d+)`)
	moved := func(by time.Duration) func([]string) []string {
		return func(lines []string) []string {
			stamp := middleStamp.FindStringSubmatch(lines[0])[1]
			ns, _ := strconv.ParseInt(stamp, 10, 64)
			lines[0] = strings.Replace(lines[0], stamp, fmt.Sprint(ns+int64(by)), 1)
			return lines
		}
	}
	for want, edit := range map[string]func(lines []string) []string{
		"cut short.* has 0 of its 10":       func([]string) []string { return nil },
		"cut short.* has 9 of its 10":       func(l []string) []string { return l[:9] },
		"cut short.* has 4 of its 10":       func(l []string) []string { return append(l[:4], l[4][:50]) },
		"line 11: request 1 is beyond":      func(l []string) []string { return append(l, l[0]) },
		"line 2: request 1 is not in its":   func(l []string) []string { l[1] = l[0]; return l },
		"line 1: request 2 is not in its":   func(l []string) []string { l[0] = strings.Replace(l[0], `"id":1,`, `"id":2,`, 1); return l },
		"line 3: invalid character":         func(l []string) []string { l[2] = "oops\n"; return l },
		"disagree on itl_ms":                moved(ms),
		"line 1: its chunks are out of ord": moved(time.Second),
	} {
		dirs := steady(2, 30*ms).write(t)
		path := filepath.Join(dirs[1], "requests.jsonl")
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(edit(slices.Collect(strings.Lines(string(data)))), "")), 0o666))
		_, _, err = merged(t, dirs, nil)
		require.Error(t, err, want)
		assert.Regexp(t, `^shard 1 of 2 \(node n1, in `+regexp.QuoteMeta(dirs[1])+`\).*`+want, err.Error())
	}
}

func TestMissingAndRepeatedShardsAreNamed(t *testing.T) {
	dirs, again := steady(6, 30*ms).write(t), steady(6, 30*ms).write(t)
	_, err := merge.Gather([]string{dirs[0], dirs[4]})
	assert.ErrorContains(t, err, "missing shards 1-3, 5 of 6: no report in "+dirs[0])
	_, err = merge.Gather(append(dirs, again[2]))
	assert.ErrorContains(t, err, fmt.Sprintf("shard 2 of 6 (node n2, in %s) is repeated by shard 2 of 6 (node n2, in %s)", dirs[2], again[2]))
	_, err = merge.Gather([]string{t.TempDir()})
	assert.ErrorIs(t, err, merge.ErrNoShards)
}

func TestOtherReportsArePassedOver(t *testing.T) {
	dirs := steady(2, 30*ms).write(t)
	_, pooled, err := merged(t, dirs, nil)
	require.NoError(t, err)
	root := filepath.Dir(dirs[0])
	for name, r := range map[string]*report.Report{"pooled": pooled, "preflight": {Schema: 1, Check: report.Preflight, Verdict: report.Pass}} {
		require.NoError(t, os.Mkdir(filepath.Join(root, name), 0o777))
		create(t, filepath.Join(root, name, "report.json"), r.WriteJSON)
	}
	_, again, err := merged(t, []string{root}, nil)
	require.NoError(t, err)
	assert.Equal(t, pooled.Metrics, again.Metrics)
}
