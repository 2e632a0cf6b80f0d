package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

// A runner plays the shell steps of a workflow as GitHub's would, with stand-ins for go and gh.
type runner struct {
	*testsupport.User
	t     *testing.T
	tools string // with gh's answer, and its calls
}

const (
	// The gates allow all but a prefill that is far slower.
	wideLimits = "TARE_LIMITS={ttft_ms: 150ms, e2e_ms: 10s, tpot_ms: 1s, itl_ms: 1s, output_tokens_per_s: 100%, slow_fraction: 100%, long_gap_fraction: 100%}"
	fakeGH     = `#!/bin/sh
case "$*" in *--paginate*) cat "${0%/*}/comments"; exit ;; esac
echo "$*" >"${0%/*}/called"
cat "${6#body=@}" >>"${0%/*}/called"`
)

func newRunner(t *testing.T) runner {
	for _, program := range []string{"bash", "make", "jq"} {
		testsupport.Need(t, program)
	}
	t.Parallel()
	r := runner{testsupport.NewUser(t), t, t.TempDir()}
	for name, script := range map[string]string{"go": "#!/bin/sh", "gh": fakeGH} {
		require.NoError(t, os.WriteFile(filepath.Join(r.tools, name), []byte(script+"\n"), 0o700))
	}
	r.Env = append(append(r.Env, testsupport.GitEnv...), "PATH="+r.tools+":"+filepath.Dir(testsupport.TareBinary(t))+":"+os.Getenv("PATH"),
		"XDG_CACHE_HOME="+t.TempDir(), "GITHUB_REPOSITORY=example/server", wideLimits, "TARE_TTFT_PROMPT_LENGTHS=1000", "TARE_TTFT_REPEATS=1", "TARE_TTFT_MAX_ROUNDS=5",
		"TARE_SERVING_NUM_REQUESTS=8", "TARE_SERVING_OUTPUT_TOKENS=2", "TARE_SERVING_INPUT_TOKENS=16", "TARE_SERVING_MAX_ROUNDS=5")
	return r
}

// serverRepo has a server that takes so many milliseconds for 1,000 prompt tokens as its file "prefill" says.
func serverRepo(t *testing.T) testsupport.Repo {
	repo := testsupport.NewRepo(t, t.TempDir())
	repo.Commit("server.sh", "#!/bin/sh\nexec tare mock --addr 127.0.0.1:0 --engine-addr 127.0.0.1:$2 --engine.prefill_ms $(cat prefill)\n")
	repo.Commit("Makefile", "all:\n\tinstall -D server.sh build/server\n")
	repo.Commit("prefill", "20")
	return repo
}

var (
	expression = regexp.MustCompile(`\$\{\{ (.*?) \}\}`)
	comparison = regexp.MustCompile(`^\(?([\w.]+) ([=!])= '?([\w.]+)'?\)?$`)
)

// evaluate knows the forms that the examples have: a name, and comparisons joined by || within &&.
func evaluate(text string, context map[string]string) string {
	return expression.ReplaceAllStringFunc(text, func(whole string) string {
		all, inner := true, expression.FindStringSubmatch(whole)[1]
		if !strings.ContainsAny(inner, "=!") {
			return context[inner]
		}
		for clause := range strings.SplitSeq(inner, " && ") {
			holds := clause == "!cancelled()"
			for term := range strings.SplitSeq(clause, " || ") {
				if m := comparison.FindStringSubmatch(term); m != nil {
					holds = holds || (context[m[1]] == m[3] || context[m[1]] != "" && context[m[1]] == context[m[3]]) == (m[2] == "=")
				}
			}
			all = all && holds
		}
		return strconv.FormatBool(all)
	})
}

// play returns the names of the steps that failed, and the job's summary.
func (r runner) play(file string, workspace testsupport.Repo, context map[string]string) (failed []string, summary string) {
	var workflow struct {
		Jobs map[string]struct {
			Env   map[string]string
			Steps []struct {
				Name, Run, If string
				Env           map[string]string
			}
		}
	}
	require.NoError(r.t, yaml.Unmarshal([]byte(read(r.t, file)), &workflow))
	context["github.workspace"] = workspace.Dir
	temp := r.t.TempDir()
	for _, job := range workflow.Jobs {
		for _, step := range job.Steps {
			if step.Run == "" || evaluate(step.If, context) == "false" || failed != nil && !strings.Contains(step.If, "!cancelled()") {
				continue
			}
			cmd := r.Command("bash", "-e", "-c", step.Run)
			cmd.Dir, cmd.Env = workspace.Dir, append(cmd.Env, "RUNNER_TEMP="+temp, "GITHUB_STEP_SUMMARY="+filepath.Join(temp, "summary"))
			for _, env := range []map[string]string{job.Env, step.Env} {
				for name, value := range env {
					cmd.Env = append(cmd.Env, name+"="+evaluate(value, context))
				}
			}
			if res := r.Run(cmd); res.Status != 0 {
				failed = append(failed, step.Name)
				r.t.Log(step.Name, res.Output)
			}
		}
	}
	data, _ := os.ReadFile(filepath.Join(temp, "summary")) // there may be none
	return failed, string(data)
}

func TestThePullRequestWorkflow(t *testing.T) {
	r, origin := newRunner(t), serverRepo(t)
	origin.Git("switch", "-c", "work")
	origin.Commit("prefill", "500")
	origin.Git("switch", "main")
	base := origin.Commit("notes", "main moves on")
	origin.Git("merge", "work", "-m", "Merge")
	comment := func(comments string, workspace testsupport.Repo) (failed []string, summary, call string) {
		require.NoError(t, os.WriteFile(filepath.Join(r.tools, "comments"), []byte(comments), 0o600))
		failed, summary = r.play("examples/pull-request.yml", workspace, map[string]string{
			"github.event.pull_request.number": "7", "github.repository": "example/server", "github.event.pull_request.head.repo.full_name": "example/server",
		})
		data, err := os.ReadFile(filepath.Join(r.tools, "called"))
		require.NoError(t, err)
		return failed, summary, string(data)
	}
	const others = `[{"id":1,"user":{"login":"github-actions[bot]"},"body":"coverage"},{"id":2,"user":{"login":"reviewer"},"body":"> <!-- tare summary -->"}]`

	failed, summary, call := comment(others, origin.Clone("--depth=2"))
	assert.Equal(t, []string{"Compare the builds"}, failed)
	assert.Regexp(t, "^api --method POST repos/example/server/issues/7/comments .*\n.* is slower than `"+base[:12]+"`", call)
	for _, test := range []string{"TestPairedServing", "TestPaired/cold", "TestPaired/warm"} {
		assert.Equal(t, 1, strings.Count(summary, " `"+test+"`\n"), test)
	}

	_, _, call = comment(others+`[{"id":3,"user":{"login":"github-actions[bot]"},"body":"old <!-- tare summary -->"}]`, origin.Clone("--depth=1"))
	assert.Regexp(t, "^api --method PATCH repos/example/server/issues/comments/3 .*\ntare measured nothing", call)
}

func TestTheNightlyWorkflow(t *testing.T) {
	r, origin := newRunner(t), serverRepo(t)
	origin.Git("config", "receive.denyCurrentBranch", "updateInstead")
	good, workspace := origin.Git("rev-parse", "HEAD"), origin.Clone()
	night := func(inputs map[string]string) ([]string, string) {
		workspace.Git("pull")
		return r.play("examples/github-actions.yml", workspace, inputs)
	}
	failed, _ := night(map[string]string{"inputs.task": "reset", "inputs.reason": "the first; $(exit 1)"})
	require.Empty(t, failed)
	assert.Equal(t, "Refresh the latency baselines\n\nthe first; $(exit 1)", origin.Git("log", "-1", "--format=%B"))

	culprit := origin.Commit("prefill", "500")
	failed, summary := night(map[string]string{})
	assert.Equal(t, []string{"Run the gates"}, failed)
	assert.Contains(t, summary, "tare bisect "+good[:12]+".."+culprit[:12])
	assert.Contains(t, summary, "\n    TestServing: 2 runs in the order of their commits")

	failed, summary = night(map[string]string{"inputs.task": "bisect", "inputs.range": culprit + "~.." + culprit})
	assert.Empty(t, failed)
	assert.Contains(t, summary, "`"+culprit[:12]+"` is slower than its parent")
}
