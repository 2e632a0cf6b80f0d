package dataset_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/dataset"
)

func prompts(path string) ([]string, error) {
	file, err := dataset.Prompts(path, "", 1000)
	return file.Prompts, err
}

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
	`{"turns": ["one", "x"]}` + "\n" + `{"turns": [{"content": "twö"}, {"content": "x"}]}`,
	`{"turns": [{"role": "user", "content": "one"}]}` + "\n" + `{"turns": 2, "prompt": ""}` + "\n" + `{"conversations": ["twö", "an answer"]}`,
	`[{"role": "system", "content": "s"}, {"role": "user", "content": "one"}]` + "\n[]\n" + `[{"from": "human", "value": "twö"}]`,
	`[[{"role": "user", "content": "one"}], null, [{"role": "user", "content": "twö"}]]`,
	`{"role": "user", "content": "one"}` + "\n" + `{"role": "assistant", "content": "x"}` + "\n" + `{"role": "poet", "prompt": "twö"}`,
	"id\tPrompt\n1\tone\n2\ttwö\n",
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
			got, err := prompts(write(t, "prompts", file))
			require.NoError(t, err, text)
			require.Equal(t, []string{"one", "twö"}, got, text)
			got, err = prompts(write(t, "prompts.gz", gzipped(t, file)))
			require.NoError(t, err, text)
			require.Equal(t, []string{"one", "twö"}, got, text)
		}
	}
}

func TestInstructionAndInputAreOnePrompt(t *testing.T) {
	got, err := prompts(write(t, "p.json", `[{"instruction": "Add.", "input": "1, 2"}, {"instruction": "Sing.", "input": ""},
		{"question": "Who?", "context": "Ann ran."}]`))
	require.NoError(t, err)
	assert.Equal(t, []string{"Add.\n\n1, 2", "Sing.", "Who?\n\nAnn ran."}, got)
}

func TestContextIsSent(t *testing.T) {
	for entry, want := range map[string]string{
		`{"input": "Who?", "context": "Ann ran."}`:             "Who?\n\nAnn ran.",
		`{"prompt": "Who?", "Context": ["Ann ran.", "Fast."]}`: "Who?\n\nAnn ran.\nFast.",
		`{"input": "", "context": "Ann ran."}`:                 "Ann ran.",
		`{"input": null, "context": "Ann ran."}`:               "Ann ran.",
		`{"context": "Ann ran."}`:                              "Ann ran.",
		`{"prompt": "Ann ran. Who?", "context": "Ann ran."}`:   "Ann ran. Who?",
		`{"prompt": "Who?", "context": [1, 2]}`:                "Who?",
		`{"prompt": "Who?", "context": " "}`:                   "Who?",
	} {
		got, err := prompts(write(t, "p.jsonl", entry))
		require.NoError(t, err, entry)
		assert.Equal(t, []string{want}, got, entry)
	}
}

func TestAllThatIsNotSentIsCounted(t *testing.T) {
	file, err := dataset.Prompts(write(t, "p.jsonl", `
{"id": 1, "messages": [{"role": "system", "content": "s"}, {"role": "assistant", "content": "hi"}, {"role": "user", "content": "a", "images": ["x"]}, {"role": "tool"}]}
{"custom_id": "x", "body": {"messages": [{"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "b"}]}], "tools": [{}, {"a": 1}]}}
{"id": 3, "turns": ["c", "d", "e"], "max_tokens": 5, "timestamp": 0, "temperature": 1}
{"question": "f", "passage": "long", "answer": "", "choices": []}
{"prompt": "lost", "Prompt": "g"}
{"messages": [{"role": "assistant", "content": "alone"}]}
{"prompt": " "}
""`), "", 2)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b"}, file.Prompts)
	assert.Equal(t, 5, file.Total)
	assert.Equal(t, "entries with no user turn (1), entries with an empty prompt (2)", file.Skipped.String())
	assert.Equal(t, `system turns (1), earlier turns (1), later turns (3), "images" (1), images or other media (1), "tools" (1), `+
		`"max_tokens" (1), "timestamp" (1), "passage" (1), "prompt" (1)`, file.Dropped.String())
	assert.Equal(t, `"id" (2), "custom_id" (1), "temperature" (1)`, file.Ignored.String())
}

func TestEndlessNamesAreCountedTogether(t *testing.T) {
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&text, `{"prompt": "a", "%d%s": "b"}`+"\n", i, strings.Repeat("x", 500))
	}
	file, err := dataset.Prompts(write(t, "p", text.String()), "", 1)
	require.NoError(t, err)
	assert.Equal(t, 1000, file.Dropped.Sum())
	assert.Less(t, len(file.Dropped.String()), 2000)
}

func TestTheRestOfAHugeObjectIsCountedAsOne(t *testing.T) {
	file, err := dataset.Prompts(write(t, "p", `{"prompt": "a"`+strings.Repeat(`, "x": 0`, 20_000)+"}"), "", 1)
	require.NoError(t, err)
	assert.Equal(t, `"the rest of a huge object" (1)`, file.Dropped.String())
}

func TestPlainLinesThatLookLikeJSON(t *testing.T) {
	for _, first := range []string{
		"[INST] Hello [/INST]", "[1] Cite this", "[1, 2, 3]", `["b", "a"] is a list to sort`, `["b", a] is broken`,
		"{name} is a placeholder", `{"a": 1} is JSON, true?`, `"To be, or not to be"`, "{", "[",
		`[{"role": "user", "content": "a"}] is a chat`, "Text, please", "prompt",
	} {
		want := []string{first, "And, another"}
		got, err := prompts(write(t, "p.txt", strings.Join(want, "\n")))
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
	{"p.jsonl", `["a", "b"]` + "\n" + `["c"]`, "more follows"},
	{"p", `{"messages": [{"role": "system", "content": "s"}]}`, "no prompts, only entries with no user turn (1)"},
	{"p", "[]", "no prompts"},
	{"p", " \n", "no prompts"},
}

func TestBadPromptFiles(t *testing.T) {
	for _, tc := range badPromptFiles {
		path := write(t, tc.name, tc.text)
		_, err := prompts(path)
		assert.ErrorContains(t, err, tc.want, tc.text)
		assert.ErrorContains(t, err, path)
	}
}

func TestTheEntryLimitIsForEachEntry(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: reads 66 MiB")
	}
	entry := `{"prompt": "a", "answer": "` + strings.Repeat("x", 1<<20) + `"},`
	got, err := prompts(write(t, "p", "["+strings.Repeat(entry, 33)+`"b"]`))
	require.NoError(t, err)
	assert.Len(t, got, 34)

	_, err = prompts(write(t, "p", `["a", "`+strings.Repeat("x", 33<<20)+`"]`))
	require.ErrorContains(t, err, "entry 2, near line 1: longer than the limit of 32 MiB")
}

func FuzzPrompts(f *testing.F) {
	for _, text := range promptFiles {
		f.Add(text, false)
	}
	for _, tc := range badPromptFiles {
		f.Add(tc.text, false)
	}
	for _, text := range tables {
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, table bool) {
		name := "p"
		if table {
			name += ".csv"
		}
		got, err := prompts(write(t, name, text))
		require.Equal(t, err == nil, len(got) > 0)
		for _, p := range got {
			require.NotEmpty(t, strings.TrimSpace(p))
			require.True(t, utf8.ValidString(p))
		}
	})
}
