package settings

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/config"
)

// cleanEnv hides the settings of whoever runs the tests.
func cleanEnv(t testing.TB) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, envPrefix) {
			t.Setenv(name, "")
		}
	}
}

func writeConfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "tare.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func loadWith[C Config](flags map[string]string) (C, error) {
	loaded, err := Load(flags, "-"+flagPrefix)
	if c, ok := any(loaded.Preflight).(C); ok {
		return c, err
	}
	return any(loaded.Gates).(C), err
}

func loadText[C Config](t *testing.T, text string) (C, error) {
	cleanEnv(t)
	return loadWith[C](map[string]string{"config": writeConfig(t, text)})
}

func TestDefinitionIsSound(t *testing.T) {
	require.NoError(t, Validate(Defaults[Preflight]()))
	require.NoError(t, Validate(Defaults[Gates]()))

	variables := map[string]string{}
	for _, s := range known() {
		assert.Regexp(t, `^[a-z0-9_]+(\.[a-z0-9_]+)*$`, s.name)
		assert.NotEmpty(t, s.help, s.name)
		assert.Equal(t, s.name == varsName, isGroup(s.name), s.name)
		assert.Empty(t, variables[Env(s.name)], "%s shares its variable", s.name)
		variables[Env(s.name)] = s.name
		if twin, ok := gatesSettings().find(s.name); ok {
			assert.Equal(t, []any{s.typ, s.tag}, []any{twin.typ, twin.tag}, s.name)
		}
	}
	for _, c := range pathwayChecks {
		assert.Contains(t, variables, Env(c.setting))
	}
}

func TestLaterSourcesWin(t *testing.T) {
	cleanEnv(t)
	t.Setenv("TARE_CONFIG", writeConfig(t, "concurrency: 1\nnum_sessions: 1\nworkers: 1\nmachine: m\nrevision: r\nurl: http://127.0.0.1:1\n"))
	t.Setenv("TARE_NUM_SESSIONS", "2")
	t.Setenv("TARE_WORKERS", "2")
	t.Setenv("TARE_MACHINE", "")
	t.Setenv("TARE_NO_SUCH_THING", "")

	c, err := loadWith[Preflight](map[string]string{"workers": "3", "revision": ""})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3}, []int{c.Concurrency, c.NumSessions, c.Workers})
	assert.Equal(t, 200*time.Millisecond, c.Text.ServerTTFC)
	assert.Equal(t, "m", c.Machine, "an empty variable is unset")
	assert.Empty(t, c.Revision, "an empty flag gives the default")
	assert.Nil(t, c.Rampup)

	t.Setenv("TARE_RAMPUP_SECONDS", "0")
	c, err = loadWith[Preflight](nil)
	require.NoError(t, err)
	assert.Equal(t, new(time.Duration(0)), c.Rampup)
}

func TestLoadSaysWhereEachValueCameFrom(t *testing.T) {
	cleanEnv(t)
	t.Setenv("TARE_WORKERS", "2")
	file := writeConfig(t, "workers: 1\nmodel:\nserving: {max-rounds: 6}\n")
	loaded, err := Load(map[string]string{"config": file}, "--")
	require.NoError(t, err)
	assert.Equal(t, map[string]Source{"config": FromFlag, "workers": FromVariable, "serving.max_rounds": FromFile}, loaded.Sources)
}

func TestLoadNamesEveryProblemOnce(t *testing.T) {
	cleanEnv(t)
	t.Setenv("TARE_CONFIG", writeConfig(t, "clock: fast\nttft:\n  repeats: 0\n"))
	t.Setenv("TARE_CONCURENCY", "5")
	t.Setenv("TARE_TTFT_REPEATS", "5")
	_, err := loadWith[Preflight](map[string]string{"serving.rate": "NaN", "udpate": "1"})
	require.Error(t, err)
	for _, want := range []string{
		`tare.yaml:1: clock: "fast" is not one of tuned, portable`,
		"tare.yaml:3: ttft.repeats: 0 is out of range; it must be 1 to 200",
		"unknown environment variable TARE_CONCURENCY; did you mean TARE_CONCURRENCY?",
		`-tare.serving.rate: serving.rate: "NaN" is not a number`,
		`unknown setting "udpate"; did you mean update?`,
	} {
		assert.Equal(t, 1, strings.Count(err.Error(), want), "%s\nin\n%v", want, err)
	}
}

func TestNearestName(t *testing.T) {
	for wrong, want := range map[string]string{
		"repeats": "ttft.repeats", "request_timeout": "request_timeout_s", "API-KEY": "api_key", "base_url": "url",
		"text.server_ttft_ms": "text.server_ttfc_ms", "SERVING_PROMPT_FILE": "serving.prompts_file", "arrival": "serving.arrival",
	} {
		assert.Equal(t, want, known().nearest(wrong), wrong)
	}
}

func TestKubernetesServiceLinksAreNotSettings(t *testing.T) {
	cleanEnv(t)
	t.Setenv("TARE_MOCK_PORT", "tcp://127.0.0.1:8000")
	_, err := loadWith[Gates](nil)
	require.ErrorContains(t, err, "TARE_MOCK_PORT")

	t.Setenv("TARE_MOCK_SERVICE_HOST", "127.0.0.1")
	t.Setenv("TARE_MOCK_SERVICE_PORT", "8000")
	t.Setenv("TARE_MOCK_PORT_8000_TCP_PORT", "8000")
	_, err = loadWith[Gates](nil)
	require.NoError(t, err)
}

func TestFlags(t *testing.T) {
	if os.Getenv("SETTINGS_TEST_CHILD") != "" {
		loaded, err := LoadInTest()
		require.NoError(t, err)
		c := loaded.Gates
		assert.Equal(t, []any{true, false, []int{32, 64}, "m"}, []any{c.Strict, c.Warmup, c.TTFT.PromptLengths, c.Model})
		return
	}
	cleanEnv(t)
	run := func(args ...string) (string, error) {
		cmd := exec.Command(os.Args[0], append([]string{"-test.run=^TestFlags$"}, args...)...)
		cmd.Env = append(os.Environ(), "SETTINGS_TEST_CHILD=1", "TARE_MODEL=overridden", "GORACE=atexit_sleep_ms=0")
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := run("-tare.strict", "--tare.warmup=no", "-tare.ttft.prompt_lengths=32,64", "-tare.model", "m")
	require.NoError(t, err, out)

	out, err = run("-tare.api-key=hunter2")
	require.Error(t, err)
	assert.Contains(t, out, "unknown flag -tare.api-key; did you mean -tare.api_key?")
	assert.NotContains(t, out, "hunter2")
}

func TestPathsStartAtTheModuleRoot(t *testing.T) {
	cleanEnv(t)
	root := t.TempDir()
	inner := filepath.Join(root, "a", "b")
	require.NoError(t, os.MkdirAll(inner, 0o700))
	t.Chdir(inner)
	assert.Equal(t, filepath.Join(inner, "x"), Path("x"), "outside a module")

	require.NoError(t, os.WriteFile(filepath.Join(root, "go.mod"), nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(root, "tare.yaml"), []byte("long.prompt_file: p.txt"), 0o600))
	c, err := loadWith[Gates](map[string]string{"config": "tare.yaml", "baseline_dir": inner})
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(root, "p.txt"), c.Long.PromptFile)
	assert.Equal(t, filepath.Join(root, "tare-report"), c.OutputDir)
	assert.Equal(t, inner, c.BaselineDir)
	assert.Empty(t, c.CAFile)
}

func TestSet(t *testing.T) {
	for _, tc := range []struct{ name, text, want, wantErr string }{
		{name: "ttft.repeats", text: " 50.0 ", want: "50"},
		{name: "ttft.repeats", text: "010", want: "10"},
		{name: "serving.num_requests", text: "1e3", want: "1000"},
		{name: "serving.num_requests", text: "10_000", want: "10000"},
		{name: "ttft.noise_floor_ms", text: ".29", want: "0.29"},
		{name: "request_timeout_s", text: "1e-12", want: "0.000000001"},
		{name: "lifecycle_drift_warn_threshold_ms", text: "-1", want: "-1"},
		{name: "ttft.prompt_lengths", text: "[64, 32]", want: "64,32"},
		{name: "long.profile", text: "MoE", want: "moe"},
		{name: "shard.start_at", text: "2030-01-02 03:04:05+01:00", want: "2030-01-02T02:04:05Z"},
		{name: "extra_body", text: `{stop: [<|end|>], n: 1, x: null}`, want: `{"n":1,"stop":["<|end|>"],"x":null}`},
		{name: "url", text: "wss://[::1]:8000/v1", want: "wss://[::1]:8000/v1"},

		{name: "ttft.repeats", text: "2.5", wantErr: "not a whole number"},
		{name: "ttft.repeats", text: "1,000", wantErr: "not a number"},
		{name: "ttft.repeats", text: "1e99", wantErr: "too large"},
		{name: "serving.rate", text: "1e999", wantErr: "too large"},
		{name: "serving.rate", text: "inf", wantErr: "not a number"},
		{name: "request_timeout_s", text: "1e10", wantErr: "too large"},
		{name: "request_timeout_s", text: "0", wantErr: "must be above 0"},
		{name: "request_timeout_s", text: "30s", wantErr: "no unit"},
		{name: "strict", text: "maybe", wantErr: "not true or false"},
		{name: "ttft.prompt_lengths", text: "[]", wantErr: "is empty"},
		{name: "ttft.prompt_lengths", text: "32,,64", wantErr: "empty item"},
		{name: "ttft.prompt_lengths", text: "32,32", wantErr: "32 is in the list twice"},
		{name: "ttft.prompt_lengths", text: "1,024", wantErr: "1 is out of range"},
		{name: "stt.input_chunk_bytes", text: "101", wantErr: "must be even"},
		{name: "shard.start_at", text: "2030-01-02T03:04:05", wantErr: "with a zone"},
		{name: "extra_body", text: "[1]", wantErr: "want a map"},
		{name: "url", text: "localhost:8000", wantErr: "write it as http://localhost:8000"},
		{name: "url", text: "ftp://localhost", wantErr: "must begin with http://"},
		{name: "url", text: "http://u:p@w/d@127.0.0.1", wantErr: `"http://u:xxxxx@127.0.0.1" has an @ after its host`},
		{name: "url", text: "http://u:12/34@127.0.0.1", wantErr: "has an @ after its host"},
		{name: "url", text: "http://:80", wantErr: "has no host"},
		{name: "url", text: "http://localhost:80000", wantErr: "port"},
		{name: "concurrency", text: "5", wantErr: "did you mean serving.concurrency?"},
	} {
		c := Defaults[Gates]()
		if err := Set(&c, tc.name, tc.text); tc.wantErr != "" {
			assert.ErrorContains(t, err, tc.wantErr, tc)
			assert.Equal(t, Defaults[Gates](), c, tc)
		} else if assert.NoError(t, err, tc) {
			assert.Equal(t, tc.want, Values(c)[tc.name], tc)
		}
	}
}

func TestSetReadsValuesBack(t *testing.T) {
	g := Defaults[Gates]()
	g.Warmup, g.Serving.Rate, g.Serving.Concurrency = false, 1.0/3, new(7)
	g.RequestTimeout, g.TTFT.NoiseFloor = 1<<62+1, 0
	g.Shard = config.Shard{Index: new(0), StartAt: time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)}
	g.ExtraBody = map[string]json.RawMessage{"a": json.RawMessage(`{"z":1.50,"b":"<"}`), "b": json.RawMessage("null")}
	g.Serving.NumRequestsSet, g.Serving.OutputTokensSet, g.Server.MaxLaunchesSet = true, true, true
	readBack(t, g)

	p := Defaults[Preflight]()
	p.Rampup, p.Sweep = new(time.Duration(0)), "concurrency=1,2"
	readBack(t, p)
}

func readBack[C Config](t *testing.T, want C) {
	var got C
	for name, value := range Values(want) {
		require.NoError(t, Set(&got, name, value))
	}
	assert.Equal(t, want, got)
}

func TestValidateNamesEveryBadSetting(t *testing.T) {
	g := Defaults[Gates]()
	g.TTFT.PromptLengths, g.Long.P90LimitPct, g.WaitReady = nil, new(101.0), -1
	g.Shard.Index, g.Shard.Count, g.Sweep = new(2), new(2), "concurrency=0"
	g.ExtraBody = map[string]json.RawMessage{"a": json.RawMessage("{")}
	g.Headers, g.APIKey = http.Header{"X": {"a\nb"}}, "a\nb"
	err := Validate(g)
	for _, name := range []string{"ttft.prompt_lengths", "long.p90_limit_pct", "wait_ready_s", "shard.index", "sweep", "extra_body", "headers", "api_key"} {
		assert.ErrorContains(t, err, name+": ")
	}

	p := Defaults[Preflight]()
	p.Via = "http://127.0.0.1:8080"
	require.ErrorContains(t, Validate(p), "via needs mock_addr")
	p.MockAddr = "9000"
	require.ErrorContains(t, Validate(p), "not a host:port")
	p.MockAddr = "127.0.0.1:9000"
	require.NoError(t, Validate(p))
}

func TestExampleFiles(t *testing.T) {
	cleanEnv(t)
	paths, err := filepath.Glob(Path("testdata/settings/*.yaml"))
	require.NoError(t, err)
	loaded := map[string]Preflight{}
	for _, path := range paths {
		loaded[filepath.Base(path)], err = loadWith[Preflight](map[string]string{"config": path})
		require.NoError(t, err)
	}
	require.Contains(t, loaded, "server.yaml")

	quick := loaded["quick.yaml"]
	assert.Equal(t, 200, quick.NumSessions)
	for name, value := range Values(Defaults[Preflight]()) {
		if strings.HasPrefix(name, "check_") || strings.HasSuffix(name, "_threshold_ms") {
			assert.Equal(t, value, Values(quick)[name], name)
		}
	}

	v := loaded["veeksha.yaml"]
	assert.Equal(t, 250, v.NumSessions)
	assert.Equal(t, []bool{true, false, false, true, false, true}, checksOf(v))

	variants, err := Sweep(loaded["sweep.yaml"])
	require.NoError(t, err)
	assert.Len(t, variants, 6)
}

func checksOf(p Preflight) []bool {
	return []bool{p.CheckText, p.CheckCompletions, p.CheckTTS, p.CheckRealtimeTTS, p.CheckVajraTTS, p.CheckSTT}
}
