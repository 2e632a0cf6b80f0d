package paired_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// A project is a user with a repository, whose file "source" holds the flags of the scripted server.
type project struct {
	*testsupport.User
	repo  testsupport.Repo
	t     *testing.T
	tally string // a file with a line for each build
}

// The slowdown is far larger than any stall, and so are the limits.
const fast, slow, broken = "-decode 1ms", "-decode 200ms", "broken"

func newProject(t *testing.T) project {
	t.Parallel()
	u := testsupport.NewUser(t)
	p := project{u, testsupport.NewRepo(t, u.Dir), t, filepath.Join(t.TempDir(), "tally")}
	u.Env = append(u.Env, "XDG_CACHE_HOME="+t.TempDir(), "TALLY="+p.tally, "TARE_SERVER_COMMAND="+command("$(cat built)"),
		`TARE_SERVER_BUILD=git rev-parse HEAD >>"$TALLY"; ! grep broken source && cp source built`,
		"TARE_SERVING_NUM_REQUESTS=50", "TARE_SERVING_CONCURRENCY=50", "TARE_SERVING_OUTPUT_TOKENS=2", "TARE_SERVING_MAX_ROUNDS=5", "TARE_WARMUP=false", "TARE_TTFT_NOISE_FLOOR_MS=1000",
		"TARE_LIMITS={ttft_ms: 1s, e2e_ms: 1s, tpot_ms: 70ms, output_tokens_per_s: 100%, slow_fraction: 100%, long_gap_fraction: 100%}")
	return p
}

func (p project) builds() []string {
	data, _ := os.ReadFile(p.tally) // there may be none
	return strings.Fields(string(data))
}

func (p project) result(name string) string {
	data, err := os.ReadFile(filepath.Join(p.OutputDir(), name))
	require.NoError(p.t, err)
	return string(data)
}

// blur makes the baseline one that could see no slowdown.
func (p project) blur() {
	paths, _ := filepath.Glob(filepath.Join(p.Dir, "testdata", "baselines", "*", "*.json"))
	require.Len(p.t, paths, 1)
	data, err := os.ReadFile(paths[0])
	require.NoError(p.t, err)
	f, err := baseline.Parse(string(data))
	require.NoError(p.t, err)
	for name, rounds := range f.Runs[0].Series {
		for i, round := range rounds {
			if round[0] = []float64{150, 900}[i%2]; name == "output_tokens_per_s" {
				round[0] = 1
			}
		}
	}
	data, err = json.Marshal(f)
	require.NoError(p.t, err)
	require.NoError(p.t, os.WriteFile(paths[0], data, 0o600))
}

func TestAPullRequestsGate(t *testing.T) {
	p := newProject(t)
	base := p.repo.Commit("source", fast)
	p.repo.Commit("source", broken) // main has moved on
	p.repo.Git("switch", "-c", "work", base)
	head := p.repo.Commit("source", slow)

	res := p.Tare("run", "paired-serving", "--against_revision", "main...", "--server.profile", "true")
	require.Equal(t, 1, res.Status, res.Output)
	r := res.Report()
	assert.Equal(t, []string{head[:12], base[:12], report.StageDecode}, []string{r.Commit, r.ReferenceCommit, r.Stage})
	assert.Contains(t, res.Output, "find the commit: tare bisect "+base[:12]+".."+head[:12]+" paired-serving")
	first, _, _ := strings.Cut(p.result("summary.md"), "\n")
	assert.Regexp(t, "`"+head[:12]+"` is slower than `"+base[:12]+"` in `decode`.*128 tokens in, 2 out, 50 at once.* ms, against .* ms", first)
	assert.FileExists(t, filepath.Join(p.OutputDir(), r.Dir, "profile.pb.gz"))
	assert.Equal(t, 300*len(r.Rounds), r.Requests.Scheduled, "the profiled round is not counted")
	assert.Equal(t, "?? tare-report/", p.repo.Git("status", "--porcelain", "--ignored"))

	p.repo.Write("source", fast+" -overhead 1ms")
	res = p.Tare("run", "paired-serving", "--against_revision", "main...", "--git-bisect")
	require.Zero(t, res.Status, res.Output)
	assert.Contains(t, res.Report().Commit, head[:12]+"-dirty")
	assert.Equal(t, []string{head, base, head}, p.builds(), "the base is built once")
	assert.NotContains(t, p.result("summary.md"), "FAIL", "it is of the last invocation")
}

func TestWhatIsNoSlowdownIsToldFromOne(t *testing.T) {
	p := newProject(t)
	good := p.repo.Commit("source", fast)
	bad := p.repo.Commit("source", slow)
	p.repo.Commit("source", broken)
	res := p.Tare("run", "paired-serving", "--against_revision", good)
	assert.Equal(t, 1, res.Status)
	assert.Equal(t, report.AbortBuild, res.Report().AbortCause)
	assert.Contains(t, res.Report().Reasons[0], "ends in: broken")
	assert.Contains(t, p.result("summary.md"), "does not build**")
	assert.Equal(t, 2, p.Tare("run", "--against_revision", "mian").Status)

	p.repo.Git("branch", "broken")
	status := func(args ...string) int { return p.Tare(append([]string{"run", "--git-bisect"}, args...)...).Status }
	assert.Equal(t, 125, status("paired-serving", "--against_revision", good), "it does not build")
	p.repo.Git("checkout", bad)
	assert.Equal(t, 125, status("paired-serving", "--against_revision", "broken"), "nor does the reference")
	assert.Equal(t, 125, status("serving"), "there is no baseline")
	assert.Equal(t, 125, status("--no-such-flag"))
	assert.Equal(t, 1, status("paired-serving", "--against_revision", good))
	p.repo.Write("source", "-exits-after 20")
	assert.Equal(t, 125, status("paired-serving", "--against_revision", good), "it crashes")
}

func TestABaselineIsSettledByItsOwnRevision(t *testing.T) {
	p := newProject(t)
	recorded := p.repo.Commit("source", fast)
	require.Zero(t, p.Tare("run", "serving", "--update").Status)
	p.blur()
	for flags, want := range map[string]report.Verdict{slow: report.Fail, fast + " ": report.Pass} {
		p.repo.Commit("source", flags)
		res := p.Test("TestServing$")
		r := res.Report()
		require.NotNil(t, r.SettledBy, res.Output)
		assert.Equal(t, want, r.Verdict, res.Output)
		assert.Equal(t, want == report.Fail, res.Status == 1)
		assert.NotEqual(t, report.Fail, r.Baseline.Verdict)
		assert.Equal(t, recorded[:12], r.SettledBy.ReferenceCommit)
		assert.Regexp(t, `(?s)gate +now +baseline.*paired gate, which decides +now +reference`, res.Output)
	}

	p.repo.Commit("source", fast+"  ")
	other := p.Tare("run", "serving", "--server.command", command("$(cat built) -overhead 1ms"))
	assert.Nil(t, other.Report().SettledBy)
	assert.Contains(t, other.Output, "server.command or server.build has changed since the baseline")

	shallow := p.repo.Clone("--depth=1")
	cmd := p.Command(testsupport.TareBinary(t), "run", "serving", "--baseline_dir", filepath.Join(p.Dir, "testdata", "baselines"), "--output_dir", p.OutputDir())
	cmd.Dir = shallow.Dir
	res := p.Run(cmd)
	assert.Zero(t, res.Status, res.Output)
	assert.Nil(t, res.Report().SettledBy)
	assert.Regexp(t, "its revision could not settle that: .* shallow clone", res.Output)
}

func TestAResetShowsWhatItAccepts(t *testing.T) {
	p := newProject(t)
	old := p.repo.Commit("source", fast)
	require.Zero(t, p.Tare("run", "serving", "--update").Status)
	p.repo.Git("add", "testdata")
	p.repo.Git("commit", "-m", "Record")
	assert.Contains(t, p.Tare("baseline", "diff", "main").Output, "accept what those of")
	p.repo.Git("switch", "-c", "work")
	p.repo.Commit("source", slow)

	const reason = "a larger model | @team <b>"
	res := p.Tare("run", "serving", "--reset", "--reason", reason)
	require.Zero(t, res.Status, res.Output)
	accepted := res.Report().Accepted
	tpot := accepted[slices.IndexFunc(accepted, func(l report.Level) bool { return l.Metric == "tpot_ms" })]
	assert.Greater(t, *tpot.New-*tpot.Old, 70.0)
	assert.Regexp(t, `accepted +old +new +change`, res.Output)
	data, err := os.ReadFile(res.Report().Baseline.Path)
	require.NoError(t, err)
	assert.Regexp(t, `^{\n  "summary": \[\n.*serving-chat.*\n.*recorded on .*\n.*reason: a larger model \| @team <b>",\n(.*\n)*.*tpot_ms p50: \d\d\d`, string(data[:600]))

	diff := p.Tare("baseline", "diff", "main...")
	assert.Zero(t, diff.Status)
	assert.Regexp(t, "was of `"+old[:12]+"`.*Reason: `a larger model \\| @team <b>`", diff.Output)
	assert.Regexp(t, "`tpot_ms p50` \\| [\\d.]+ ms \\| \\d{3} ms \\| \\+", diff.Output)
	require.NoError(t, os.RemoveAll(filepath.Join(p.Dir, "testdata")))
	assert.Contains(t, p.Tare("baseline", "diff", "main").Output, "is deleted")
	assert.Equal(t, 2, p.Tare("baseline", "diff", "mian").Status)
}

func TestOneBuildOnBothSidesCannotPass(t *testing.T) {
	p := newProject(t)
	p.repo.Commit("source", fast)
	p.repo.Commit("source", slow)
	installed := filepath.Join(t.TempDir(), "server")
	res := p.Tare("run", "paired-serving", "--against_revision", "HEAD^", "--server.command", installed+" {port}",
		"--server.build", `sleep 0.1; echo '#!/bin/sh' >`+installed+`; echo exec `+strings.Replace(command("$(cat source)"), "{port}", `'$1'`, 1)+` >>`+installed+`; chmod +x `+installed)
	assert.Equal(t, report.Inconclusive, res.Report().Verdict, res.Output)
	assert.Contains(t, res.Report().Reasons[0], "both sides use "+installed+", which was last written during a build")
}

func TestCommandsThatHideTheChangeAreNamed(t *testing.T) {
	p := newProject(t)
	p.Env = append(p.Env, "TARE_SERVER_COMMAND=")
	p.repo.Commit("source", fast)
	p.repo.Commit("tare.yaml", "server:\n  command: old {port}\n")
	p.repo.Commit("tare.yaml", "server:\n  command: cd "+p.repo.Dir+" && "+command("$(cat source)")+"\n")
	r := p.Tare("run", "paired-serving", "--against_revision", "HEAD^", "--config", "tare.yaml").Report()
	assert.Equal(t, report.Inconclusive, r.Verdict)
	assert.Contains(t, r.Reasons[0], "both sides use the working tree")
	assert.Contains(t, strings.Join(r.Warnings, "\n"), "the reference's own tare.yaml has another server.command")
}

func TestValuesThatHideTheChangeAreNamed(t *testing.T) {
	p := newProject(t)
	p.Env = append(p.Env, "TARE_SERVER_COMMAND="+command("-overhead {o}"))
	p.repo.Commit("source", fast)
	p.repo.Commit("tare.yaml", "scenarios: {chat: {server.vars.o: 1ms}}\n")
	p.repo.Commit("tare.yaml", "scenarios: {chat: {server.vars.o: 2ms}}\n")
	r := p.Tare("run", "paired-serving", "--against_revision", "HEAD^", "--config", "tare.yaml").Report()
	assert.Contains(t, strings.Join(r.Warnings, "\n"), "or server.vars, and both sides got today's")
}
