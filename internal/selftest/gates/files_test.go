package gates_test

import (
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

func TestTheReportSaysWhatIsSentOfAPromptsFile(t *testing.T) {
	t.Parallel()
	const river = "Name a river."
	context := strings.TrimSpace(strings.Repeat("word ", 2700))
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	fmt.Fprintf(w, `{"prompt": %q}`, river)
	require.NoError(t, w.Close())

	type promptsCase struct {
		name, text    string
		sent          []string // by two requests
		note, warning string
	}
	twice := []string{river, river}
	atOnce(t, map[string]promptsCase{
		"context": {
			name: "p.jsonl", text: fmt.Sprintf(`{"input": "Who?", "context": %q}`+"\n"+`{"input": "", "context": %[1]q}`, context),
			sent: []string{"Who?\n\n" + context, context}, note: "is read as JSONL: it has 2 prompts",
		},
		"a whole request": {
			name: "p.jsonl", text: `{"messages": [{"role": "system", "content": "s"}, {"role": "user", "content": [{"type": "image_url"}, ` +
				`{"type": "text", "text": "Name a river."}]}, {"role": "assistant", "content": "Nile"}, {"role": "user", "content": "More."}], ` +
				`"tools": [{"type": "function"}], "max_tokens": 9, "timestamp": 1.5}`,
			sent: twice, warning: `system turns (1), later turns (2), images or other media (1), "tools" (1), "max_tokens" (1), "timestamp" (1); ` +
				"serving.requests_file replays whole requests",
		},
		"no user turn": {
			name: "p.jsonl", text: strings.Repeat(`{"messages": [{"role": "assistant", "content": "a"}]}`+"\n", 99) + `{"prompt": "Name a river."}`,
			sent: twice, warning: "1 prompt, 99 skipped: entries with no user turn (99)",
		},
		"unused":   {name: "p.txt", text: strings.Repeat(river+"\n", 805), sent: twice, note: "only the first 2 of 805 prompts are used"},
		"turns":    {name: "p.jsonl", text: `{"turns": ["Name a river."]}`, sent: twice, note: "1 prompt, repeated to make 2 requests"},
		"messages": {name: "p.jsonl", text: strings.Repeat(`[{"role": "user", "content": "Name a river."}]`+"\n", 2), sent: twice},
		"gzip":     {name: "p.jsonl.gz", text: packed.String(), sent: twice},
		"table":    {name: "p.csv", text: "id;Prompt\r\n1;Name a river.\r\n", sent: twice, note: `not used: "id" (1)`},
		"a header": {name: "p.txt", text: "prompt\n" + river, sent: []string{"prompt", river}, warning: "if it is a header, name the file .csv"},
	}, func(t *testing.T, c promptsCase) {
		server := &fake{}
		cfg := config(t, server)
		cfg.Warmup = false
		cfg.Serving.NumRequests = 2
		cfg.Serving.PromptsFile = write(t, c.name, c.text)
		o := run(t, serving, cfg, report.Info)
		var sent []string
		for _, completion := range server.completions() {
			_, text, _ := strings.Cut(completion.prompt(), "] ")
			sent = append(sent, text)
		}
		assert.ElementsMatch(t, c.sent, sent)
		assert.Contains(t, joined(o.Notes), c.note)
		assert.Contains(t, joined(o.Warnings), c.warning)
		assert.Equal(t, c.warning != "", strings.Contains(joined(o.Warnings), "serving.prompts_file"), o.text)
	})
}

// silentWAV returns a tenth of a second of mono 16-bit audio.
func silentWAV(t *testing.T, rate uint32) string {
	t.Helper()
	size := rate / 10 * 2
	var file strings.Builder
	for _, field := range []any{
		[]byte("RIFF"), 36 + size, []byte("WAVEfmt "), uint32(16), uint16(1), uint16(1), rate, 2 * rate, uint16(2), uint16(16),
		[]byte("data"), size, make([]byte, size),
	} {
		require.NoError(t, binary.Write(&file, binary.LittleEndian, field))
	}
	return file.String()
}

func TestAudioAtAnotherRateIsRefused(t *testing.T) {
	t.Parallel()
	cfg := config(t, nil)
	cfg.Serving.Pathway = "stt"
	cfg.Serving.AudioFile = write(t, "speech.wav", silentWAV(t, 44100))
	o := run(t, serving, cfg, report.Fail)
	assert.Regexp(t, `set stt.sample_rate=44100; .* -ar 16000 `, o.Reasons[0])
	assert.Zero(t, o.Requests.Scheduled)

	cfg.STT.SampleRate = 44100
	run(t, serving, cfg, report.Info)
}

func TestAnAbsurdPromptSizeInAGoldenFileIsDamage(t *testing.T) {
	t.Parallel()
	cfg := config(t, &fake{})
	cfg.Update = true
	path := run(t, cold, cfg, report.Info).Baseline.Path
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, size := range []string{`"words": 4611686018427387904`, `"words": 2000000000`, `"words": 10000000`, `"tokens": 4611686018427387904`} {
		name, _, _ := strings.Cut(size, ":")
		require.NoError(t, os.WriteFile(path, regexp.MustCompile(name+`: \d+`).ReplaceAll(sound, []byte(size)), 0o600))
		assert.Contains(t, run(t, cold, cfg, report.Fail).Reasons[0], "damaged", size)
	}
}
