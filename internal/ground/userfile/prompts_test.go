package userfile_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/ground/userfile"
)

// Each of these holds the prompts "one" and "twö".
var promptFiles = []string{
	"one\n\n  twö \n",
	"one\n\uFEFFtwö",
	`"one"` + "\n" + `"tw\u00f6"`,
	`{"prompt": "one"}` + "\n\n" + `{"id": 2, "Text": "twö"}` + "\n" + `{"prompt": null}`,
	`{"input": "one"}` + "\n" + `{"text": "an answer", "question": "twö"}`,
	`{"messages": [{"role": "system", "content": "s"}, {"role": "user", "content": "one"}, {"role": "user", "content": "x"}]}` + "\n" +
		`{"body": {"messages": [{"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "twö"}]}]}}`,
	"{\n  \"prompt\": \"one\"\n}\n{\n  \"prompt\": \"twö\"\n}\n",
	`["one", {"prompt": "twö"}]`,
	`[
  {"id": "a", "conversations": [{"from": "gpt", "value": "hello"}, {"from": "human", "value": "one"}]},
  {"id": "b", "conversations": []},
  {"id": "c", "conversations": [{"from": "gpt", "value": "alone"}]},
  {"id": "d", "conversations": [{"from": "human", "value": "twö"}]}
]`,
}

func TestPromptsInEveryForm(t *testing.T) {
	for _, text := range promptFiles {
		for _, file := range saved(t, text) {
			got, err := userfile.Prompts(write(t, "prompts", file))
			require.NoError(t, err, text)
			require.Equal(t, []string{"one", "twö"}, got, text)
		}
	}
}

func TestInstructionAndInputAreOnePrompt(t *testing.T) {
	got, err := userfile.Prompts(write(t, "p.json", `[{"instruction": "Add.", "input": "1, 2"}, {"instruction": "Sing.", "input": ""},
		{"question": "Who?", "context": "Ann ran."}]`))
	require.NoError(t, err)
	assert.Equal(t, []string{"Add.\n\n1, 2", "Sing.", "Who?\n\nAnn ran."}, got)
}

func TestPlainLinesThatLookLikeJSON(t *testing.T) {
	for _, first := range []string{
		"[INST] Hello [/INST]", "[1] Cite this", "[1, 2, 3]", `["b", "a"] is a list to sort`, `["b", a] is broken`,
		"{name} is a placeholder", `{"a": 1} is JSON, true?`, `"To be, or not to be"`, "{", "[",
	} {
		want := []string{first, "And another"}
		got, err := userfile.Prompts(write(t, "p.txt", strings.Join(want, "\n")))
		require.NoError(t, err, first)
		assert.Equal(t, want, got)
	}
}

var badPromptFiles = []struct{ name, text, want string }{
	{"p", `{"prompt": "a"}` + "\n\n" + `{"prompt": "b`, "line 3: not valid JSON"},
	{"p.txt", `{"prompt": "a` + "\n" + `{"prompt": "b"}`, "line 1: not valid JSON"},
	{"p", `prompt": "a"}` + "\n" + `{"prompt": "b"}`, "line 1: not valid JSON"},
	{"p", `{'prompt': 'a'}`, "line 1: not valid JSON"},
	{"p.jsonl", "plain words", "line 1: not valid JSON"},
	{"p", `{"query": "a"}`, "line 1: want a string, or an object with one of prompt"},
	{"p", `{"prompt": [1, 2]}`, `line 1: "prompt" is not a string`},
	{"p", "[\n\"a\",\n{\"prompt\": b}\n]", "entry 2, near line 3: not valid JSON"},
	{"p", `[{"prompt": "a"}, {"prompt": "b"}`, "JSON"},
	{"p", `[{"prompt": "a"}, {"prom`, "cut short"},
	{"p.json", `["a"] ["b"]`, "more follows"},
	{"p.json", "[\"caf\xe9\"]", "entry 1: is not valid UTF-8"},
	{"p", "a\ncaf\xe9", "line 2: is not valid UTF-8"},
	{"p.csv", "id,prompt\n1,a", "a table is not a prompts file"},
	{"p", "[]", "no prompts"},
	{"p", " \n", "no prompts"},
}

func TestBadPromptFiles(t *testing.T) {
	for _, tc := range badPromptFiles {
		path := write(t, tc.name, tc.text)
		_, err := userfile.Prompts(path)
		assert.ErrorContains(t, err, tc.want, tc.text)
		assert.ErrorContains(t, err, path)
	}
}

func TestTheEntryLimitIsForEachEntry(t *testing.T) {
	entry := `{"prompt": "a", "answer": "` + strings.Repeat("x", 1<<20) + `"},`
	got, err := userfile.Prompts(write(t, "p", "["+strings.Repeat(entry, 33)+`"b"]`))
	require.NoError(t, err)
	assert.Len(t, got, 34)

	_, err = userfile.Prompts(write(t, "p", `["a", "`+strings.Repeat("x", 33<<20)+`"]`))
	require.ErrorContains(t, err, "entry 2, near line 1: longer than the limit of 32 MiB")
}

func FuzzPrompts(f *testing.F) {
	for _, text := range promptFiles {
		f.Add(text)
	}
	for _, tc := range badPromptFiles {
		f.Add(tc.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		prompts, err := userfile.Prompts(write(t, "p", text))
		require.Equal(t, err == nil, len(prompts) > 0)
		for _, p := range prompts {
			require.NotEmpty(t, strings.TrimSpace(p))
			require.True(t, utf8.ValidString(p))
		}
	})
}
