package settings

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const cleanFile = "concurrency: 7\nwarmup: false\ntext:\n  server_ttfc_ms: 50\nttft:\n  prompt_lengths: [32, 64]\n"

var sameFiles = map[string]string{
	"BOM and CRLF":    "\uFEFF" + strings.ReplaceAll(cleanFile, "\n", "\r\n"),
	"from a web page": strings.ReplaceAll(strings.ReplaceAll(cleanFile, ": ", ":\u00A0"), "  ", "\u00A0\u00A0"),
	"markers":         "# mine\n---\n---\n" + cleanFile + "tts:\nstt: {}\nworkers: ~ # later\n...\n---\n# nothing\n",
	"spellings":       "concurrency: '7'\nwarmup: No\ntext: {server-ttfc-ms: \"50.0\"}\nttft:\n  prompt_lengths:\n  - 32.0\n  - '64'\n",
	"dotted":          "concurrency: 7.0\nwarmup: False\ntext.server_ttfc_ms: 5e1\nttft.prompt_lengths: 32, 64",
	"anchors":         "<<: [{concurrency: &n 7}, {concurrency: 9, warmup: true}]\nwarmup: off\ntext: {server_ttfc_ms: 50}\nttft: {prompt_lengths: [32, 64]}\nruntime: {num_client_threads: *n}",
	"JSON":            "{\n\t\"concurrency\": 7,\n\t\"warmup\": false,\n\t\"text\": {\"server_ttfc_ms\": 50},\n\t\"ttft\": {\"prompt_lengths\": [32, 64]}\n}",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	check := func(t *testing.T, text string) {
		p, err := loadText[Preflight](t, text)
		require.NoError(t, err)
		g, err := loadText[Gates](t, text)
		require.NoError(t, err)
		assert.Equal(t, []any{7, false, 50 * time.Millisecond, []int{32, 64}}, []any{p.Concurrency, p.Warmup, p.Text.ServerTTFC, g.TTFT.PromptLengths})
	}
	for name, text := range sameFiles {
		t.Run(name, func(t *testing.T) { check(t, text) })
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanFile)
	require.NoError(t, err)
	check(t, utf16)

	for _, empty := range []string{"", "\n", "# nothing", "---\n", "{}"} {
		p, err := loadText[Preflight](t, empty)
		require.NoError(t, err)
		assert.Equal(t, 50, p.Concurrency)
	}
}

var badFiles = map[string]string{
	"text:\n  server_ttft_ms: 5":                  `:2: unknown setting "text.server_ttft_ms"; did you mean text.server_ttfc_ms?`,
	"servng:\n  rate: 5":                          `:1: unknown setting "servng"; did you mean serving?`,
	"runtime: {max_session: 5}":                   "did you mean runtime.max_sessions?",
	"workers: 1\nworkers: 2":                      `:2: "workers" is given twice, first on line 1`,
	"ttft: {repeats: 1}\nttft.repeats: 2":         `:2: "ttft.repeats" is given twice`,
	"num_sessions: 1\nruntime: {max_sessions: 2}": `:2: "num_sessions" is given twice`,
	"text:\n\tserver_ttfc_ms: 5":                  ":2: indented with a tab",
	"workers: 1\n---\nworkers: 2":                 ":2: a second YAML document",
	"```yaml\nworkers: 1\n```":                    ":1: a Markdown code fence",
	"workers:1":                                   "a space after each colon",
	"text: 5":                                     ":1: text is a group",
	"concurrency: [1, 2]":                         "use sweep",
	"workers: [1":                                 "not valid YAML",
	"ttft: {prompt_lengths: []}":                  "the list is empty",
	"checks: [chat, speech]":                      `checks: "speech" is not one of`,
	"config: other.yaml":                          "cannot name another",
	"extra_body: {t: .nan}":                       "JSON cannot hold",
	"extra_body: &a {b: *a}":                      "aliases written out",
	"sweep: {concurency: [1]}":                    "did you mean concurrency?",
	"model: caf\xe9":                              "line 1: is not valid UTF-8",
	"\"\\e[2J\": 1":                               `[2J`,
}

func TestBadFiles(t *testing.T) {
	for text, want := range badFiles {
		_, err := loadText[Gates](t, text)
		if assert.ErrorContains(t, err, want, text) {
			assert.ErrorContains(t, err, "tare.yaml", text)
			assert.NotContains(t, err.Error(), "\x1b")
		}
	}
	_, err := loadText[Gates](t, strings.Repeat("#", maxFileBytes+1))
	require.ErrorContains(t, err, "limit of 1 MiB")
}

func TestAliasesCannotTakeAllMemory(t *testing.T) {
	text := "extra_body:\n  a0: &a0 [x, x]\n"
	for i := 1; i < 50; i++ {
		text += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	_, err := loadText[Gates](t, text)
	require.ErrorContains(t, err, "aliases written out")
}

func TestChecks(t *testing.T) {
	for text, want := range map[string][]bool{
		"checks: []":                             {true, true, true, true, true, true},
		"checks: streaming-tts-vajra, tts":       {false, false, true, false, true, false},
		"check_stt: yes\nchecks: [realtime_tts]": {false, false, false, true, false, true},
	} {
		p, err := loadText[Preflight](t, text)
		require.NoError(t, err)
		assert.Equal(t, want, checksOf(p), text)
	}
}

func TestHeadersInEveryForm(t *testing.T) {
	want := http.Header{"X-Id": {"007"}, "Accept": {"a/b, c/d"}}
	for _, text := range []string{
		"headers:\n  x-id: 007\n  Accept: a/b, c/d",
		"headers:\n  - X-Id: 007\n  - Accept: a/b, c/d",
		`headers: ["X-Id: 007", "Accept: a/b, c/d"]`,
		`headers: "Accept: a/b, c/d,X-Id:007"`,
		`headers: '{"X-Id": "007", "Accept": "a/b, c/d"}'`,
	} {
		g, err := loadText[Gates](t, text)
		require.NoError(t, err, text)
		assert.Equal(t, want, g.Headers, text)
	}
}

func TestExtraBodyKeepsOrderAndTypes(t *testing.T) {
	g, err := loadText[Gates](t, "extra_body:\n  seed:\n  top-k: {z: True, y: no, x: '5', w: 12345678901234567890123, v: .5, u: 2030-01-02}")
	require.NoError(t, err)
	assert.Equal(t, `{"seed":null,"top-k":{"z":true,"y":false,"x":"5","w":12345678901234567890123,"v":0.5,"u":"2030-01-02"}}`, Values(g)["extra_body"])
}

// FuzzFile holds that any file is refused or gives settings that read back.
func FuzzFile(f *testing.F) {
	for _, text := range sameFiles {
		f.Add(text)
	}
	for text := range badFiles {
		f.Add(text)
	}
	f.Add("url: http://u:p@h/?k=v\nheaders: {a: b}\nextra_body: {a: [1, {b: ~}]}\nshard: {start_at: 2030-01-02T03:04:05Z}\nsweep: {serving: {rate: [1, 2]}}")
	f.Fuzz(func(t *testing.T, text string) {
		all, errs := parseFile("f", text)
		g, more := build[Gates](all)
		if len(errs)+len(more) > 0 {
			return
		}
		assert.NotContains(t, g.Secrets().Find(), "")
		if variants, err := Sweep(g); err == nil {
			assert.LessOrEqual(t, len(variants), maxVariants)
		}
		var again Gates
		for name, value := range Values(g) {
			if s, _ := known().find(name); s.tag.Get("secret") == "" {
				require.NoError(t, Set(&again, name, value))
				require.Equal(t, value, Values(again)[name])
			}
		}
	})
}
