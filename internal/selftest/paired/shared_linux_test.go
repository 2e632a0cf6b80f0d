package paired_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// A sharer has two small scenarios, with limits far over the noise.
type sharer struct {
	*testsupport.User
	t *testing.T
}

func newSharer(t *testing.T, more string) sharer {
	t.Parallel()
	u := testsupport.NewUser(t)
	const file = `
ttft: {prompt_lengths: [50], repeats: 50, max_rounds: 2, noise_floor_ms: 2000}
serving: {num_requests: 4, concurrency: 4, output_tokens: 2, max_rounds: 2, throughput_limit_pct: 100}
scenarios:
  chat: {serving.input_tokens: 20}
  long docs: {serving.input_tokens: 200}
`
	require.NoError(t, os.WriteFile(filepath.Join(u.Dir, "tare.yaml"), []byte(file+more), 0o666))
	u.Env = append(u.Env, "TARE_CONFIG=tare.yaml")
	return sharer{u, t}
}

// counted returns a command whose every launch adds a letter to a file.
func counted(letter, flags string) string {
	return fmt.Sprintf("printf %s >>launches; echo loading; exec %s", letter, command(flags))
}

func (s sharer) read(name string) string {
	data, err := os.ReadFile(filepath.Join(s.Dir, name))
	require.NoError(s.t, err)
	return string(data)
}

// launches returns the letters of those since the last call.
func (s sharer) launches() string {
	defer os.Remove(filepath.Join(s.Dir, "launches"))
	return s.read("launches")
}

func byName(res testsupport.Result) map[string]*report.Report {
	reports := map[string]*report.Report{}
	for _, r := range res.Reports {
		reports[r.Name] = r
	}
	return reports
}

func TestOneLaunchServesAllChecksAndScenarios(t *testing.T) {
	s := newSharer(t, "")
	res := s.Tare("run", "--update", "--server.command", counted("c", "-loading 300ms"))
	require.Zero(t, res.Status, res.Output)
	assert.Equal(t, "c", s.launches())
	require.Len(t, res.Reports, 6)
	for _, r := range res.Reports {
		assert.Greater(t, *r.Totals.ServerStartS, 0.3, r.Name)
		assert.Contains(t, s.read(filepath.Join("tare-report", r.Dir, "server.command.log")), "loading", r.Name)
	}
	docs := byName(res)["TestServing/long_docs"]
	assert.Equal(t, "long docs", docs.Scenario)
	assert.Contains(t, filepath.Base(docs.Baseline.Path), "long-docs")
	for _, name := range []string{"bench.txt", "results.csv", "summary.md", "index.html"} {
		assert.Contains(t, s.read(filepath.Join("tare-report", name)), "Serving/long_docs", name)
	}

	res = s.Test("TestTTFT|TestServing", "server.command="+counted("c", ""), "-test.count=2")
	assert.Equal(t, "cc", s.launches(), "one for each pass")
	require.Len(t, res.Reports, 12)
	for _, r := range res.Reports {
		assert.True(t, r.Baseline.Found, r.Name)
	}
	history := s.Tare("history", "--scenario", "chat").Output
	assert.Contains(t, history, "TestServing/chat: 3 runs")
	assert.NotContains(t, history, "long_docs")
}

func TestOneScenarioDoesNotWarmTheCacheForTheNext(t *testing.T) {
	s := newSharer(t, "  again: {serving.input_tokens: 200}\n")
	res := s.Tare("run", "serving", "--server.command", command(""))
	require.Len(t, res.Reports, 3, res.Output)
	for _, r := range res.Reports {
		assert.Zero(t, *r.Totals.CachedFraction, r.Name)
	}
}

func TestPairedChecksTakeTurnsOnTheSameLaunches(t *testing.T) {
	s := newSharer(t, "")
	settings := []string{"server.command=" + counted("c", ""), "server.against_command=" + counted("r", ""), "server.max_launches=4"}
	res := s.Tare("run", "--"+settings[0], "--"+settings[1], "--"+settings[2])
	require.Len(t, res.Reports, 12, res.Output)
	slowest := 0
	for _, r := range res.Reports {
		assert.False(t, r.Aborted, r.Reasons)
		slowest = max(slowest, strings.Count(s.read(filepath.Join("tare-report", r.Dir, "server.command.log")), "== launch"))
	}
	assert.GreaterOrEqual(t, slowest, 3)
	assert.Regexp(t, fmt.Sprintf("^cr(cr|rc){%d}$", slowest-1), s.launches())

	res = s.Test("TestPaired$/cold", settings...)
	assert.Len(t, res.Reports, 2, "and the warm ones are not measured beside them")
	assert.Regexp(t, "^(cr|rc){3,4}$", s.launches())
}

func TestAServerThatDiesFailsOnlyWhatItWasServing(t *testing.T) {
	s := newSharer(t, "  heavy: {serving.num_requests: 400}\n  last:\n")
	res := s.Tare("run", "serving", "--server.command", counted("c", "-exits-after 200"))
	assert.Equal(t, "cc", s.launches())
	require.Len(t, res.Reports, 4)
	for _, r := range res.Reports {
		assert.Equal(t, r.Scenario == "heavy", r.AbortCause == report.AbortServerExited, r.Name)
		assert.Equal(t, r.Scenario == "heavy", r.Verdict == report.Fail, r.Name)
	}
}

func TestAServerThatWearsIsHeldToItsBaselineOnANewLaunch(t *testing.T) {
	testsupport.SkipShort(t)
	s := newSharer(t, "  heavy: {serving: {num_requests: 400, concurrency: 100}}\n  last: {serving.max_rounds: 5, ttft.noise_floor_ms: 300}\n")
	run := func(flags string, args ...string) testsupport.Result {
		return s.Tare(append([]string{"run", "serving", "--server.command", counted("c", flags)}, args...)...)
	}
	require.Zero(t, run("", "--scenario", "last", "--update").Status)
	s.launches()

	last := byName(run("-slow-after 300", "--scenario", "heavy,last"))["TestServing/last"]
	assert.Equal(t, "cc", s.launches())
	assert.NotEqual(t, report.Fail, last.Verdict, last.Reasons)
	assert.Contains(t, strings.Join(last.Warnings, " "), "second attempt")

	last = byName(run("-slow-after 1", "--scenario", "chat,last"))["TestServing/last"]
	assert.True(t, last.IsSlower(), "and a slower one still fails")
}

func TestAServerThatNeverStartsIsTriedOnce(t *testing.T) {
	s := newSharer(t, "")
	res := s.Tare("run", "--server.command", "printf c >>launches; echo no model on {port}; exit 3", "--server.against_command", counted("r", ""))
	assert.Equal(t, "c", s.launches())
	require.Len(t, res.Reports, 12)
	for _, r := range res.Reports {
		assert.Contains(t, r.Reasons[0], "no model", r.Name)
	}
}

func TestAnInterruptionPublishesEveryCheckThatHadBegun(t *testing.T) {
	s := newSharer(t, "")
	cmd := s.Command(testsupport.TareBinary(t), "run", "ttft", "paired-serving", "--server.command", counted("c", ""), "--server.against_command", counted("r", "-loading 1h"))
	wait := s.Start(cmd)
	require.Eventually(t, func() bool {
		data, _ := os.ReadFile(filepath.Join(s.Dir, "launches")) // it may not be there yet
		return string(data) == "cr"
	}, 2*time.Minute, 20*ms)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	res := wait()
	assert.Equal(t, 1, res.Status)
	require.Len(t, res.Reports, 6, res.Output)
	for _, r := range res.Reports {
		assert.Equal(t, r.Check == report.PairedServing, r.AbortCause == report.AbortInterrupted, r.Name)
	}
	assert.Equal(t, "cr", s.launches())
}

func TestASweepOfAServerEndsInARanking(t *testing.T) {
	s := newSharer(t, "")
	const hostile = "$(touch owned) <b>'"
	res := s.Tare("run", "serving", "--scenario", "chat", "--server.command", counted("{o}", "-decode 20ms -overhead {o}"), "--sweep", "server.vars.o=1s,"+hostile+",40ms,400ms")
	assert.Equal(t, 1, res.Status)
	assert.NoFileExists(t, filepath.Join(s.Dir, "owned"))
	assert.Regexp(t, `40ms400ms400ms40ms`, s.launches(), "the leaders are measured again, in turns")
	assert.Len(t, res.Reports, 4)
	assert.Regexp(t, `\n  Winner: o=40ms, .*\n$`, res.Output)

	rows, err := csv.NewReader(strings.NewReader(s.read("tare-report/ranking.csv"))).ReadAll()
	require.NoError(t, err)
	var got []string
	for _, row := range rows {
		got = append(got, row[0]+" "+row[1])
	}
	assert.Equal(t, []string{"rank server.vars.o", "1 40ms"}, got[:2])
	assert.Equal(t, []string{"400ms", "1s", hostile}, []string{rows[2][1], rows[3][1], rows[4][1]})
	assert.Contains(t, strings.Join(rows[4], " "), "ended before it was ready")

	page := s.read("tare-report/index.html")
	assert.Contains(t, page, "frontier")
	assert.NotContains(t, page, "owned) <b>")
	assert.Contains(t, s.read("tare-report/summary.md"), "Winner: o=40ms")
}

func TestALeaderThatFailsWhenMeasuredAgainFailsTheRun(t *testing.T) {
	s := newSharer(t, "")
	res := s.Tare("run", "serving", "--scenario", "chat", "--server.command", "mkdir {n}/once || exit 3; "+command("-overhead 20ms"), "--sweep", "server.vars.n=.,tare-report")
	assert.Equal(t, 1, res.Status)
	require.Len(t, res.Reports, 2)
	for _, r := range res.Reports {
		assert.Equal(t, report.Fail, r.Verdict)
		assert.Contains(t, r.Reasons[0], "when it was measured again")
	}
	assert.Contains(t, res.Output, "No winner")
}

func TestEachServerOfASweepHasItsOwnBaseline(t *testing.T) {
	s := newSharer(t, "")
	a, b, c := serve(t, script{}.handler()), serve(t, script{}.handler()), serve(t, script{}.handler())
	sweep := func(urls string, more ...string) map[string]*report.Report {
		byURL := map[string]*report.Report{}
		for _, r := range s.Tare(append([]string{"run", "ttft/cold", "--scenario", "chat", "--sweep", "url=" + urls}, more...)...).Reports {
			byURL[r.Sweep[0].Value] = r
		}
		return byURL
	}
	recorded, compared := sweep(a+","+b, "--update"), sweep(c+","+b+","+a)
	assert.NotEqual(t, recorded[a].Baseline.Path, recorded[b].Baseline.Path)
	for _, url := range []string{a, b} {
		assert.True(t, compared[url].Baseline.Found)
		assert.Equal(t, recorded[url].Baseline.Path, compared[url].Baseline.Path)
	}
	assert.False(t, compared[c].Baseline.Found, "though it came first")
	assert.Contains(t, compared[c].Next[0], "--sweep=url="+c)
}

func TestAPairOfANewLaunchAndAUsedOneIsAvoidedOrNamed(t *testing.T) {
	for _, oneAtATime := range []bool{false, true} {
		t.Run(fmt.Sprint(oneAtATime), func(t *testing.T) {
			s := newSharer(t, "  heavy: {serving.num_requests: 400}\n  last:\n")
			res := s.Tare("run", "paired-serving", "--scenario", "chat,heavy,last", "--server.command", command("-exits-after 200"),
				"--server.against_command", command(""), "--server.max_launches=4", fmt.Sprint("--server.one_at_a_time=", oneAtATime))
			last := byName(res)["TestPairedServing/last"]
			assert.False(t, last.Aborted, last.Reasons)
			assert.Equal(t, oneAtATime, strings.Contains(strings.Join(last.Warnings, "\n"), "in 1 turn, one side was on a new launch"), res.Output)
		})
	}
}

func TestTurnsAgainstOtherReferencesShareNoLaunch(t *testing.T) {
	s := newSharer(t, fmt.Sprintf("  other: {server.against_command: %q}\nserver.against_command: %q\n", counted("o", ""), counted("r", "")))
	res := s.Tare("run", "paired/cold", "--server.command", counted("c", ""), "--server.max_launches", "3")
	require.Len(t, res.Reports, 3, res.Output)
	launches := s.launches()
	assert.Equal(t, []int{6, 3, 3}, []int{strings.Count(launches, "c"), strings.Count(launches, "r"), strings.Count(launches, "o")})
}

func TestAShortWaitForTheServerFailsNoOtherScenario(t *testing.T) {
	s := newSharer(t, "  hasty: {wait_ready_s: 0.1}\n  patient:\n")
	res := s.Tare("run", "serving", "--scenario", "hasty,patient", "--server.command", command("-loading 3s"))
	require.Len(t, res.Reports, 2)
	assert.Equal(t, []bool{true, false}, []bool{res.Reports[0].Aborted, res.Reports[1].Aborted})
}
