package settings

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/config"
)

const twoScenarios = `
headers: {Authorization: Bearer abcdefghijk}
serving: {rate: 5, output_tokens: 7}
server: {command: "serve {port} {np} {b}", vars: {np: 007, b: 64}}
scenarios:
  Long docs:
    headers: {X-Tenant: docs}
    serving: {input-tokens: 3000, rate: , prompts_file: }
    server.vars.NP: 2
  chat:
`

func scenariosOf(t *testing.T, text string, flags map[string]string) ([]Gates, Loaded) {
	t.Helper()
	cleanEnv(t)
	t.Setenv("TARE_CONFIG", writeConfig(t, text))
	loaded, err := Load(flags, "--")
	require.NoError(t, err)
	all, err := Scenarios(loaded.Gates)
	require.NoError(t, err)
	return all, loaded
}

func TestAScenarioIsLaidOverTheOtherSettings(t *testing.T) {
	all, loaded := scenariosOf(t, twoScenarios, nil)
	require.Len(t, all, 2)
	docs, chat := all[0], all[1]
	assert.Equal(t, []string{"Long docs", "chat"}, []string{docs.Scenario, chat.Scenario})
	assert.Equal(t, []float64{3000, 7, 0}, []float64{float64(docs.Serving.InputTokens), float64(docs.Serving.OutputTokens), docs.Serving.Rate})
	assert.Len(t, docs.Headers, 2)
	assert.Equal(t, "serve {port} 2 64", docs.Filled(docs.Server.Command))

	assert.InDelta(t, 5, chat.Serving.Rate, 0)
	assert.Len(t, chat.Headers, 1)
	assert.Equal(t, "serve {port} 007 64", chat.Filled(chat.Server.Command))
	assert.Empty(t, loaded.Warnings)
	assert.NotContains(t, Values(loaded.Gates)["scenarios"], "docs", "a scenario may hold a secret")
}

func TestAFlagWinsOverAScenario(t *testing.T) {
	all, loaded := scenariosOf(t, twoScenarios, map[string]string{"scenario": "long_DOCS", "serving.input_tokens": "9", "server.vars": "np=3"})
	require.Len(t, all, 1)
	assert.Equal(t, "Long docs", all[0].Scenario)
	assert.Equal(t, 9, all[0].Serving.InputTokens)
	assert.Equal(t, config.Vars{"np": "3", "b": "64"}, all[0].ServerVars)
	assert.Contains(t, loaded.Warnings, "--serving.input_tokens takes the place of what these scenarios set: Long docs")
}

func TestOneLengthFromALaterLayerTakesThePlaceOfAMix(t *testing.T) {
	const file = "serving: {input_lengths: '10:1,20:1', output_tokens: 5, output_lengths: '1:1,2:1'}\nscenarios: {fixed: {serving.input_tokens: 500}, mixed: {serving.input_lengths: '7:1,9:1'}}"
	all, _ := scenariosOf(t, file, nil)
	assert.Empty(t, all[0].Serving.InputLengths)
	assert.NotEmpty(t, all[0].Serving.OutputLengths, "within one layer the mix wins")

	all[1].Sweep = "serving.input_tokens=20,30"
	variants, err := Sweep(all[1])
	require.NoError(t, err)
	assert.Empty(t, variants[0].Config.Serving.InputLengths)

	all, loaded := scenariosOf(t, file, map[string]string{"serving.input_tokens": "32", "serving.output_tokens": "8"})
	assert.Empty(t, all[1].Serving.InputLengths+all[1].Serving.OutputLengths)
	assert.Contains(t, loaded.Warnings[0], "fixed, mixed")

	all, _ = scenariosOf(t, file, map[string]string{"serving.input_lengths": ""})
	assert.Equal(t, 500, all[0].Serving.InputTokens, "no mix is no other length")
}

func TestOnlyEachScenarioMustBeWhole(t *testing.T) {
	all, _ := scenariosOf(t, "server.build: make\nscenarios: {a: {server.command: 'a {port}'}, b: {server.command: 'b {port}'}, c: {server.build: }}", map[string]string{"scenario": "c, a"})
	assert.Equal(t, []string{"a", "c"}, []string{all[0].Scenario, all[1].Scenario})
}

func TestTheExampleScenariosLoad(t *testing.T) {
	cleanEnv(t)
	loaded, err := Load(map[string]string{"config": filepath.Join("examples", "scenarios.yaml")}, "--")
	require.NoError(t, err)
	assert.Len(t, loaded.Gates.Scenarios, 4)
}

func TestWrongScenariosAndValuesAreNamed(t *testing.T) {
	const serve = "server.command: serve {port} {np}\n"
	for text, want := range map[string]string{
		"scenarios:\n  a:\n    serving.rat: 1":                            `:3: unknown setting "serving.rat"; did you mean serving.rate?`,
		"scenarios:\n  a:\n    serving.rate: x":                           `:3: serving.rate: "x" is not a number`,
		"scenarios: {a: {concurrency: 4}}":                                "did you mean serving.concurrency?",
		"scenarios: {a: {output_dir: x}}":                                 "a scenario cannot set it",
		"scenarios: {a: {scenarios: {b: }}}":                              "a scenario cannot set it",
		"scenarios: {a: 4}":                                               "want a map from names to settings",
		"scenarios: [a, b]":                                               "and not a list",
		"scenarios: {a b: , A_b: }":                                       "differs from another only in case or spaces",
		"scenarios: {\"a\\e\": }":                                         "cannot be printed",
		"scenario: {a: }":                                                 "a map of them is scenarios",
		"scenario: b\nscenarios: {a: }":                                   `none named "b": want one of a`,
		"scenarios: {a: {server.command: serve}}":                         `scenario "a": server.command has no {port}`,
		serve + "server.vars: {nq: 1}":                                    "server.command has {np}, which server.vars lacks",
		serve + "server.vars: {np: 1, port: 2}":                           "tare fills in {port} itself",
		serve + "server.vars: {np: [1, 2]}":                               "to try several, use sweep",
		serve + "sweep: server.vars.np=1;server.vars.b=1,2":               "server.vars.b would change nothing",
		"url: http://127.0.0.1:1\nserver.vars.np: 1":                      "server.vars.np would change nothing",
		serve + "sweep: server.command=a,b":                               "sweep server.vars.np",
		serve + "sweep: server.vars.np=1,,2":                              "a value is empty",
		serve + `sweep: 'server.vars.np={"a":1,"b":2}'`:                   "in double quotes",
		"server.command: serve {port} {a}\nsweep: server.vars.a=\"x\"y,z": "in double quotes",
	} {
		cleanEnv(t)
		_, err := Load(map[string]string{"config": writeConfig(t, text)}, "--")
		assert.ErrorContains(t, err, want, text)
	}
}

func TestSweptValuesStayAsTheyAreWritten(t *testing.T) {
	want := []string{"0,1", "a;b", `{"k": "v"}`, "", "1e3", "it's"}
	for _, sweep := range []string{
		`sweep: {server: {vars: {X: ["0,1", a;b, '{"k": "v"}', "", 1e3, it's]}}, serving.rate: 1}`,
		"sweep: |\n  " + `server.vars.x="0,1", "a;b","{\"k\": \"v\"}","",1e3,it's;serving.rate=1`,
	} {
		all, _ := scenariosOf(t, "server.command: serve {port} {x}\n"+sweep, nil)
		variants, err := Sweep(all[0])
		require.NoError(t, err)
		var got []string
		for _, v := range variants {
			got = append(got, v.Config.ServerVars["x"])
		}
		assert.Equal(t, want, got)
	}
}

func TestASecretValueIsNeitherShownNorSwept(t *testing.T) {
	all, _ := scenariosOf(t, "server: {command: 'serve {port} --api-key \"{k}\" --max-tokens {n} {hf_token} {o}', vars: {k: it's $o secret, n: 4096, hf_token: abcdefgh, o: sk-abcdefghijk}}", nil)
	assert.JSONEq(t, `{"hf_token":"xxxxx","k":"xxxxx","n":"4096","o":"xxxxx"}`, Values(all[0])[varsName])

	all[0].Sweep = "server.vars.n=2048,4096"
	_, err := Sweep(all[0])
	require.NoError(t, err)
	all[0].Sweep = "server.vars.k=first-key,second-key"
	_, err = Sweep(all[0])
	require.ErrorContains(t, err, "looks like a secret")
	assert.NotContains(t, err.Error(), "first-key")
}

func TestAValueIsSecretWhereItsOptionIsAValueToo(t *testing.T) {
	all, _ := scenariosOf(t, "server: {command: 'serve {port} {option} {v}', vars: {option: --api-key, v: hunter2hunter2}}", nil)
	assert.NotContains(t, Values(all[0])[varsName], "hunter2")
}
