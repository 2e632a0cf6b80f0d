package dataset_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/dataset"
)

var tablePrompts = []string{"one, two; three", `say "twö"`, "a\ntext, image\nb"}

// Each of these holds tablePrompts.
var tables = func() (files []string) {
	const a, b, c = `"one, two; three"`, `"say ""twö"""`, "\"a\ntext, image\nb\""
	for _, layout := range []string{
		"prompt\nA\nB\nC",
		"Prompts\n\nprompt\none, two; three\nsay \"twö\"\nC\n",
		"id,prompt\n1,A\n2,B\n3,C\n",
		"sep=;\nID;PROMPT;Notes, if any\n1;A;\n2;B;x\n3;C\n",
		"```csv\nprompt\nA\nB\nC\n```\n",
		"sep=|\nid|Prompt\n1|A\n2|B\n3|C\n",
		"id\tnote\t Prompt text \n1\t\tone, two; three\n2\t\tsay \"twö\"\n3\t\tC\n",
		"Our 5\" prompts,,\nexported,today,\n,,\nid,question,\n,,\n1,A,\n\n2,B,\n3,C,\n,,\n",
		"Prompts;\n;\nid;prompt\n1;A\n2;B\n3;C\n",
		",prompt,text\n0, A,x\n1,,answer\n2, B,x,,\n3, C,x",
		"\"id\",\"prompt\"\n1,A\n\uFEFFid,prompt\n2,B\n3,C\n",
	} {
		files = append(files, strings.NewReplacer("A\n", a+"\n", "A,", a+",", "A;", a+";", "B", b, "C", c).Replace(layout))
	}
	return files
}()

func TestTablesAsPeopleSaveThem(t *testing.T) {
	for _, text := range tables {
		for _, file := range saved(t, text) {
			for name, content := range map[string]string{"p.csv": file, "P.TSV.GZ": gzipped(t, file)} {
				got, err := prompts(write(t, name, content))
				require.NoError(t, err, text)
				require.Equal(t, tablePrompts, got, text)
			}
		}
	}
}

func TestColumnsAreJoinedAsMembersAre(t *testing.T) {
	for text, want := range map[string]string{
		"Instruction,Input,Output\nDouble it.,21,42":                        "Double it.\n\n21",
		"context,question\nAnn ran.,Who?":                                   "Who?\n\nAnn ran.",
		"messages\n" + `"[{""role"": ""user"", ""content"": ""Hi, you""}]"`: "Hi, you",
	} {
		got, err := prompts(write(t, "p.csv", text))
		require.NoError(t, err, text)
		assert.Equal(t, []string{want}, got)
	}
}

func TestWhatATableLeavesOutIsCounted(t *testing.T) {
	file, err := dataset.Prompts(write(t, "p.csv", "A title\nid,prompt,System,Max Tokens,\n1,a,s,5,\n2,,s,5,\n3,b,,,note\n4,c\n"), "", 9)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c"}, file.Prompts)
	assert.Equal(t, "entries with an empty prompt (1)", file.Skipped.String())
	assert.Equal(t, `"system" (1), "max_tokens" (1), "column 5" (1)`, file.Dropped.String())
	assert.Equal(t, `lines above the header (1), "id" (3)`, file.Ignored.String())
	require.Len(t, file.Doubts, 1)
	assert.Contains(t, file.Doubts[0], "fewer cells than the header (1, the first on line 6)")
}

func TestAmbiguousTablesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"Name a river.\nName a hill.":                   `line 1: "Name a river." is not a header`,
		"\nkind,words\nquestion,Name a river.":          `line 2: "kind,words" is not a header`,
		"title\n\nid,prompt\n1,\"a\nb\"\n\n2,this, too": "line 7: the row has 3 cells, and the header 2",
		"id\tprompt\n1\t\"Hi\" she said\n2\tb\"":        "line 2: a cell opens with a quote",
		"id,prompt\n1,a\n2,\"b\n3,c\n":                  "line 3: a cell opens with a quote",
		"prompt,Prompt\na,b":                            `line 1: the columns "prompt" and "Prompt" could both`,
		"prompt\na\ncaf\xe9":                            "line 3: is not valid UTF-8",
		"messages\n[{'role': 'user'}]":                  `line 2: the list in the column "messages" is not valid JSON`,
		"id,prompt\n":                                   "no prompts",
	} {
		_, err := prompts(write(t, "p.csv", text))
		assert.ErrorContains(t, err, want, text)
	}
}
