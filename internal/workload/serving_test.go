package workload_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/workload"
)

// configured returns the default settings, with those of serving. that are given as name=value.
func configured(t testing.TB, given ...string) settings.Gates {
	t.Helper()
	cfg := settings.Defaults[settings.Gates]()
	for _, s := range given {
		name, value, _ := strings.Cut(s, "=")
		require.NoError(t, settings.Set(&cfg, "serving."+name, value))
	}
	require.NoError(t, settings.Validate(cfg))
	return cfg
}

// counting is a server that takes so many tokens for a word, and adds 20.
func counting(perWord int) workload.Server {
	return workload.Server{Count: func(prompt string) (int, error) { return 20 + perWord*len(strings.Fields(prompt)), nil }}
}

func opened(t testing.TB, cfg settings.Gates, index, count int) *workload.Serving {
	t.Helper()
	w, err := workload.NewServing(t.Context(), cfg, nil, index, count)
	require.NoError(t, err)
	t.Cleanup(w.Close)
	require.NoError(t, w.WarmUp(counting(1), nil))
	return w
}

// A sent request has the time at which its session was due.
type sent struct {
	clients.Request
	at, think time.Duration
}

// played returns the requests of a round until its window closes, up to so many, if every answer is "ok" and comes at once.
func played(s load.Schedule, most int) (all []sent) {
	inWindow := 0
	for session := range s.Sessions {
		if w := s.Window; w != nil && s.OpenLoop && session.At >= w.Opens {
			if inWindow++; session.At >= w.Opens+w.Length || w.Requests > 0 && inWindow > w.Requests {
				break
			}
		}
		all = append(all, sent{session.First, session.At, 0})
		prev := &clients.Record{Outputs: []clients.Stamp{1}, Answer: "ok", Ready: clients.Stamp(session.At), Ended: clients.Stamp(session.At)}
		for session.Next != nil {
			req, think, ok := session.Next(prev)
			if !ok {
				break
			}
			all = append(all, sent{req, session.At, think})
		}
		if len(all) >= most {
			break
		}
	}
	return all
}

func round(w *workload.Serving) []sent { return played(w.Schedule(1), 100_000) }

// A shape is a request without its text.
type shape struct {
	id, size, maxTokens int
	label               clients.Label
	at                  time.Duration
}

func shapesOf(requests []sent) (shapes []shape) {
	for _, r := range requests {
		shapes = append(shapes, shape{r.ID, r.Size(), r.MaxTokens, r.Label, r.at})
	}
	slices.SortFunc(shapes, func(a, b shape) int { return a.id - b.id })
	return shapes
}

func file(t testing.TB, lines ...string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	return path
}

func TestEveryRoundIsTheSameWorkInFreshText(t *testing.T) {
	given := []string{"input_lengths=lognormal(200,100)", "output_lengths=uniform(5,50)", "turns=3", "prefix_tokens=50", "rate=10", "burstiness=0.3"}
	first, second := round(opened(t, configured(t, given...), 0, 1)), round(opened(t, configured(t, given...), 0, 1))
	require.Len(t, first, 32)
	assert.Equal(t, shapesOf(first), shapesOf(second))
	for i := range first {
		assert.NotEqual(t, first[i].Prompt, second[i].Prompt)
		assert.NotEqual(t, first[i].History()[0], second[i].History()[0])
		assert.Equal(t, first[0].History()[0], first[i].History()[0], "one prefix")
	}
	assert.NotEqual(t, shapesOf(first), shapesOf(round(opened(t, configured(t, append(given, "seed=2")...), 0, 1))))
}

func TestLengthsFollowTheServersCount(t *testing.T) {
	w, err := workload.NewServing(t.Context(), configured(t, "input_lengths=uniform(100,5000)"), nil, 0, 1)
	require.NoError(t, err)
	require.NoError(t, w.WarmUp(counting(5), nil))
	for _, r := range round(w) {
		tokens, _ := counting(5).Count(r.Prompt)
		assert.InDelta(t, r.PlannedInput, tokens, 3)
	}
}

func TestSharesAddUpToTheScheduleOfOneMachine(t *testing.T) {
	var trace, requests []string
	for i := range 60 {
		trace = append(trace, fmt.Sprintf(`{"chat_id":%d,"parent_chat_id":%d,"timestamp":%d,"input_length":40,"output_length":2}`, i, max(i-20, -1), i))
		requests = append(requests, fmt.Sprintf(`{"session_id":%d,"prompt":"Hi %d"}`, i%20, i))
	}
	for _, given := range [][]string{
		{"num_requests=101"}, {"rate=50"}, {"rate=50", "arrival=constant", "concurrency=7"}, {"turns=4", "num_requests=99"},
		{"rate=30", "duration_s=2", "rampup_s=1", "burstiness=0.5"}, {"trace_file=" + file(t, trace...)}, {"requests_file=" + file(t, requests...), "num_requests=150"},
	} {
		cfg := configured(t, given...)
		whole := opened(t, cfg, 0, 1)
		for count := 2; count <= 5; count++ {
			var all []sent
			slots, planned, shardOf := 0, 0, map[int]int{}
			for index := range count {
				w := opened(t, cfg, index, count)
				for _, r := range round(w) {
					other, seen := shardOf[r.Session]
					require.False(t, r.Session != 0 && seen && other != index, "a session stays on one shard: %v", given)
					shardOf[r.Session] = index
					all = append(all, r)
				}
				slots += w.Share.Slots()
				planned += w.Requests()
			}
			require.Equal(t, shapesOf(round(whole)), shapesOf(all), given)
			require.Equal(t, []int{whole.Share.Slots(), whole.Requests()}, []int{slots, planned}, given)
		}
	}
}

func TestAShardWithMoreSlotsHasMoreRequests(t *testing.T) {
	// With equal shares, the shard with one slot would run on alone for half the time.
	for index, want := range [][]int{{2, 20}, {1, 10}} {
		w := opened(t, configured(t, "num_requests=30", "concurrency=3"), index, 2)
		assert.Equal(t, want, []int{w.Share.Slots(), w.Requests()})
	}
}

func TestMoreShardsThanWorkAreRefused(t *testing.T) {
	_, err := workload.NewServing(t.Context(), configured(t, "num_requests=2", "rate=1"), nil, 0, 3)
	assert.ErrorContains(t, err, "serving.num_requests is 2")
	_, err = workload.NewServing(t.Context(), configured(t, "num_requests=100"), nil, 0, 9)
	assert.ErrorContains(t, err, "serving.concurrency is 8")
}

func TestARateRisesEvenlyAndThenHolds(t *testing.T) {
	perSecond := map[int]int{}
	for _, r := range round(opened(t, configured(t, "rate=100", "arrival=constant", "rampup_s=2", "duration_s=3"), 0, 1)) {
		perSecond[int(r.at.Seconds())]++
	}
	assert.InDeltaMapValues(t, map[int]int{0: 25, 1: 75, 2: 100, 3: 100, 4: 100, 5: 90}, perSecond, 1) // with a fill of 0.9 s
}

func TestTheWindowHasTheSameSessionsAndLaterTurnsWhateverTheFill(t *testing.T) {
	nearWindow := func(pace time.Duration) (got []string) {
		w := opened(t, configured(t, "rate=20", "duration_s=5", "session_turns=uniform(1,4)", "think_times=uniform(0,1)", "output_lengths=lognormal(50,40)"), 0, 1)
		w.Pace = workload.Pace{First: pace}
		s := w.Schedule(1)
		for _, r := range played(s, 100_000) {
			if at := r.at - s.Window.Opens; at > -1500*time.Millisecond {
				got = append(got, fmt.Sprint(at, r.think, r.Session, r.Turns, r.MaxTokens))
			}
		}
		return got
	}
	assert.Greater(t, len(nearWindow(time.Millisecond)), 250)
	assert.Equal(t, nearWindow(time.Millisecond), nearWindow(3*time.Second))
}

func TestUsersOfAllShardsStartEvenlyOutOfStepWhateverTheRamp(t *testing.T) {
	const cycle = 2 * time.Second
	for _, ramp := range []string{"0", "1", "2", "6", "8", "24"} {
		var phases []time.Duration
		for index := range 3 {
			w := opened(t, configured(t, "concurrency=12", "duration_s=5", "think_s=1.5", "rampup_s="+ramp), index, 3)
			w.Pace = workload.Pace{First: cycle / 4}
			for _, start := range w.Schedule(1).Starts {
				phases = append(phases, start.Round(time.Millisecond)%cycle)
			}
		}
		slices.Sort(phases)
		require.Len(t, phases, 12)
		for i, phase := range phases {
			assert.InDelta(t, cycle*time.Duration(i)/12, phase, float64(2*time.Millisecond), "ramp %s", ramp)
		}
	}
}

func TestNumRequestsBoundsATimedRunOrAFileOnlyIfItIsSet(t *testing.T) {
	requests := "requests_file=" + file(t, slices.Repeat([]string{`{"prompt":"Hi"}`}, 50)...)
	for want, given := range map[int][]string{
		50: {requests}, 32: {requests, "num_requests=32"}, 120: {requests, "num_requests=120"}, 1000: {requests, "duration_s=1"},
		100: {"duration_s=10", "rate=10"}, 7: {"duration_s=10", "rate=10", "num_requests=7"},
	} {
		measured := slices.DeleteFunc(played(opened(t, configured(t, given...), 0, 1).Schedule(1), 1000), func(r sent) bool { return r.Session < 0 })
		assert.Len(t, measured, want, given)
	}
}

func TestOneTagOpensEveryEntryOfAPass(t *testing.T) {
	w := opened(t, configured(t, "num_requests=14", "requests_file="+file(t,
		`{"prompt":"Hi"}`,
		`[{"role":"system","content":"Hi"},{"role":"user","content":"b"}]`,
		`[{"role":"user","content":[{"type":"text","text":"Hi"}]}]`,
		`[{"role":"user","content":[{"type":"image_url"}]}]`,
		`[{"role":"assistant","content":null}]`,
		`[{"role":"assistant"}]`,
		`{"turns":["Hi"]}`)), 0, 1)
	tags := map[string]int{}
	for _, r := range append(round(w), round(w)...) {
		require.True(t, r.Body == "" || json.Valid([]byte(r.Body)), r.Body)
		first := gjson.Get(r.Body, "messages.0.content")
		tags[cmp.Or(r.Prompt, first.Str, first.Get("0.text").Str)[:len("[000000000000] ")]]++
	}
	assert.Equal(t, []int{7, 7, 7, 7}, slices.Collect(maps.Values(tags)))
}

func TestRecordedTimesCountFromTheEarliest(t *testing.T) {
	got := round(opened(t, configured(t, "trace_speed=2", "requests_file="+file(t,
		`{"timestamp":"2026-01-01T00:00:04Z","prompt":"c"}`,
		`{"timestamp":"2026-01-01T00:00:08Z","prompt":"b","session_id":"s"}`,
		`{"timestamp":"2026-01-01T01:00:02+01:00","prompt":"a","session_id":"s"}`)), 0, 1))
	require.Len(t, got, 3)
	for i, want := range []struct {
		text      string
		at, think time.Duration
	}{{"a", 0, 0}, {"b", 0, 3 * time.Second}, {"c", time.Second, 0}} {
		assert.Contains(t, got[i].Body, "] "+want.text)
		assert.Equal(t, []time.Duration{want.at, want.think}, []time.Duration{got[i].at, got[i].think})
	}
}

func TestABadEntryIsNamedBeforeAnyLoadOrCountedLater(t *testing.T) {
	lines := slices.Repeat([]string{`{"prompt":"Hi"}`}, 25_000)
	lines[21_000] = `{"prompt":"Hi","timestamp":1}`
	lines[22_000] = "broken"
	path := file(t, lines...)
	_, err := workload.NewServing(t.Context(), configured(t, "requests_file="+path), nil, 0, 1)
	require.ErrorContains(t, err, path+": line 21001: it has a timestamp")

	w := opened(t, configured(t, "requests_file="+path, "duration_s=1"), 0, 1)
	assert.Contains(t, w.Remarks().Notes[0], "only its first 10000 entries were read")
	played(w.Schedule(1), 25_000)
	assert.Contains(t, w.Remarks().Warnings[0], "has 2 bad entries past its opening, which are skipped, such as: "+path+": line 21001")
}

func TestLongEntriesAreLeftOutAndCounted(t *testing.T) {
	words := func(n int) string { return strings.Repeat("word ", n) }
	for _, given := range []string{
		"requests_file=" + file(t, `{"prompt":"`+words(2000)+`"}`, `{"turns":["`+words(600)+`","`+words(600)+`"]}`, `{"prompt":"`+words(900)+`"}`),
		"trace_file=" + file(t, "Timestamp,Request tokens,Response tokens", "0,2000,1", "1,1001,1", "2,1000,1", "3,5,1"),
	} {
		w := opened(t, configured(t, given, "max_input_tokens=1000"), 0, 1)
		assert.Len(t, round(w), 2, given)
		assert.Regexp(t, `over serving.max_input_tokens.* \(2\)`, w.Remarks().Warnings[0])
	}
}

func TestEqualIDsAreEqualText(t *testing.T) {
	w := opened(t, configured(t, "trace_file="+file(t,
		`{"timestamp":0,"input_length":1100,"output_length":1,"hash_ids":[1,2,3]}`,
		`{"timestamp":0,"input_length":1200,"output_length":1,"hash_ids":[1,2,4]}`,
		`{"timestamp":5,"input_length":1100,"output_length":1,"hash_ids":[1,2,3]}`,
		`{"timestamp":9,"input_length":1024,"output_length":1,"hash_ids":[5,2]}`)), 0, 1)
	got, again := round(w), round(w)
	shared := func(a, b sent) (words int) {
		x, y := strings.Fields(a.Prompt), strings.Fields(b.Prompt)
		for words < min(len(x), len(y)) && x[words] == y[words] {
			words++
		}
		return words
	}
	for i, want := range []int{1004, 1080, 0} {
		assert.InDelta(t, want, shared(got[0], got[i+1]), 3)
		assert.InDelta(t, want, got[i+1].PlannedCached, 20)
	}
	assert.Less(t, shared(got[0], again[0]), 4)
}

func TestOnlyWhatIsNotAtItsDefaultEntersTheKey(t *testing.T) {
	plain := opened(t, configured(t, "rate=5"), 0, 1).Key()
	assert.Equal(t, map[string]string{
		"pathway": "chat", "input": "built-in 1, 128 tokens", "warmup": "true", "num_requests": "32", "concurrency": "0", "rate": "5/s, poisson", "output_tokens": "128",
	}, plain)
	seen := map[string]bool{fmt.Sprint(plain): true}
	for _, given := range []string{
		"seed=2", "burstiness=0.5", "duration_s=1", "rampup_s=1", "turns=2", "turns=2 think_s=1", "prefix_tokens=9", "prefix_tokens=9 prefixes=2",
		"input_lengths=uniform(1,9)", "input_lengths=uniform(1,8)", "output_lengths=uniform(1,9)",
	} {
		key := fmt.Sprint(opened(t, configured(t, strings.Fields("rate=5 "+given)...), 0, 1).Key())
		assert.False(t, seen[key], given)
		seen[key] = true
	}
}

func TestOnlyTheOpeningThatIsSentCounts(t *testing.T) {
	var lines []string
	for i := range 30 { // three sessions, which take turns
		lines = append(lines, fmt.Sprintf(`{"timestamp":%d,"session_id":%d,"prompt":"p%d","output_length":%d}`, i, i%3, i, min(i%10, 1)))
	}
	keys := map[string]bool{}
	for _, n := range []int{20, 30} {
		w := opened(t, configured(t, "num_requests=6", "requests_file="+file(t, lines[:n]...)), 0, 1)
		var prompts []string
		for _, r := range round(w) {
			prompts = append(prompts, regexp.MustCompile(`p\d+`).FindString(r.Body))
		}
		assert.ElementsMatch(t, []string{"p1", "p2", "p3", "p4", "p5", "p6"}, prompts)
		assert.Contains(t, w.Remarks().Warnings[0], "0 tokens (1)")
		keys[w.Key()["input"]] = true
	}
	assert.Len(t, keys, 1, "a log that grows keeps its baseline")
}

func TestEveryBlockOfAShortRequestKeepsAWord(t *testing.T) {
	line := `{"chat_id":%[1]d,"timestamp":%[1]d,"input_length":64,"output_length":1,"hash_ids":[1,2,3,%[1]d]}`
	w, err := workload.NewServing(t.Context(), configured(t, "trace_file="+file(t, fmt.Sprintf(line, 8), fmt.Sprintf(line, 9))), nil, 0, 1)
	require.NoError(t, err)
	require.NoError(t, w.WarmUp(counting(5), nil))
	got := round(w)
	first, second := strings.Fields(got[0].Prompt), strings.Fields(got[1].Prompt)
	require.Len(t, first, 9)
	assert.Equal(t, first[:6], second[:6])
	assert.NotEqual(t, first[6:], second[6:])
}

func TestManyUnsentMembersHideNoSkippedEntry(t *testing.T) {
	var lines []string
	for i := range 40 {
		lines = append(lines, fmt.Sprintf(`{"turns":["Hi"],"note%d":"text"}`, i))
	}
	w := opened(t, configured(t, "requests_file="+file(t, append(lines, `{"prompt":""}`)...)), 0, 1)
	warnings := w.Remarks().Warnings
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0], "entries with an empty prompt (1)")
	assert.Contains(t, warnings[1], "others (16)")
}

func TestAWholeWorkloadTakesNoOtherRequests(t *testing.T) {
	cfg := configured(t, "requests_file=a")
	cfg.Serving.TraceFile = "b"
	_, err := workload.NewServing(t.Context(), cfg, nil, 0, 1)
	assert.ErrorContains(t, err, "serving.requests_file and serving.trace_file are both set")

	cfg = configured(t, "requests_file=a")
	cfg.Serving.Turns = 2
	_, err = workload.NewServing(t.Context(), cfg, nil, 0, 1)
	assert.ErrorContains(t, err, "serving.requests_file gives whole requests")
}
