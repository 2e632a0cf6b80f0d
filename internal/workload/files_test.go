package workload_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/workload"
)

func flatPNG(t *testing.T, side int) string {
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, side, side))))
	return base64.StdEncoding.EncodeToString(file.Bytes())
}

func said(w *workload.Serving) string {
	r := w.Remarks()
	return strings.Join(slices.Concat(r.Notes, r.Warnings), "\n")
}

func TestMediaAreNewInEachRoundAndSharedWithinIt(t *testing.T) {
	for _, c := range []struct{ pathway, body, path string }{
		{"chat", `{"messages":[{"role":"user","content":[{"type":"text","text":"a"},{"type":"image_url","image_url":{"url":"data:image/png;base64,%s","detail":"low"}}]}]}`, "messages.0.content.1.image_url.url"},
		{"chat", `{"messages":[{"role":"user","content":"a","images":["%s"]}]}`, "messages.0.images.0"},
		{"completions", `{"prompt":"a","system":"","image_data":[{"data":"%s"}]}`, "image_data.0.data"},
		{"responses", `{"instructions":"a","input":[{"type":"function_call_output","output":[{"type":"input_image","image_url":"data:image/png;base64,%s"}]}]}`, "input.0.output.0.image_url"},
		{"messages", `{"system":"a","messages":[{"role":"user","content":[{"type":"tool_result","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"%s"}}]}]}]}`, "messages.0.content.0.content.0.source.data"},
	} {
		one, other := fmt.Sprintf(c.body, flatPNG(t, 20)), fmt.Sprintf(c.body, flatPNG(t, 21))
		w := opened(t, configured(t, "pathway="+c.pathway, "requests_file="+file(t, one, other, one)), 0, 1)
		var images []string
		for _, r := range append(round(w), round(w)...) {
			require.True(t, json.Valid([]byte(r.Body)), r.Body)
			images = append(images, gjson.Get(r.Body, c.path).Str)
		}
		assert.Equal(t, []string{images[0], images[3]}, []string{images[2], images[5]}, c.path)
		images = append(images, gjson.Get(one, c.path).Str)
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(images))), 5, c.path)
		assert.Empty(t, w.Remarks().Doubts)
	}
}

func TestMediaThatCannotBeVariedAreADoubt(t *testing.T) {
	whole := flatPNG(t, 20)
	for part, want := range map[string]string{
		`{"type":"image_url","image_url":{"url":"http://127.0.0.1:1/a.png"}}`:                 "media at a URL (1)",
		`{"type":"video_url","video_url":{"url":"data:video/mp4;base64,AAAA"}}`:               "video/mp4 (1)",
		`{"type":"file","file":{"file_id":"file-1"}}`:                                         "media in another form (1)",
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,` + whole[:64] + `"}}`: "failed to make new",
	} {
		w := opened(t, configured(t, "requests_file="+file(t, `[{"role":"user","content":[`+part+`]}]`)), 0, 1)
		assert.Contains(t, round(w)[0].Body, part)
		require.Len(t, w.Remarks().Doubts, 1, part)
		assert.Contains(t, w.Remarks().Doubts[0], want)
	}
}

func TestTheTagLeavesAHeaderFirst(t *testing.T) {
	const header, user = "x-anthropic-billing-header: cc_version=2; cch=a5145;", `"messages":[{"role":"user","content":"u"}]`
	for system, tagged := range map[string]string{
		`[{"type":"text","text":"` + header + `"},{"type":"text","text":"s"}]`: `^\[{"type":"text","text":"` + header + `"},{"type":"text","text":"\[\d+\] s"}\] u$`,
		`"` + header + `\ns"`:                       `^"` + header + `\\n\[\d+\] s" u$`,
		`[{"type":"text","text":"` + header + `"}]`: `;"}\] \[\d+\] u$`,
	} {
		body := round(opened(t, configured(t, "pathway=messages", "requests_file="+file(t, `{"system":`+system+`,`+user+`,"output_length":3}`)), 0, 1))[0].Body
		assert.Regexp(t, tagged, gjson.Get(body, "system").Raw+" "+gjson.Get(body, "messages.0.content").Str)
		assert.NotContains(t, body, "ignore_eos")
	}
}

func TestTokenIDsAreNewInEachRound(t *testing.T) {
	w := opened(t, configured(t, "pathway=completions", "requests_file="+file(t, `{"prompt":[1,500,600]}`, `{"prompt":[1,500,700]}`)), 0, 1)
	first, second := round(w), round(w)
	assert.Regexp(t, `^{"prompt":\[1(,[2-5]\d\d){8},1,500,600\]}$`, first[0].Body)
	assert.Equal(t, strings.Replace(first[0].Body, "600]", "700]", 1), first[1].Body)
	assert.NotEqual(t, first[0].Body, second[0].Body)
}

func TestTextThatAServerWouldIgnoreIsRefused(t *testing.T) {
	const user = `"messages":[{"role":"user","content":"u"}]`
	for _, c := range [][3]string{
		{"chat", `{"system":"s",` + user + `}`, "serving.pathway to messages"},
		{"chat", `{"prompt":"a","context":"b"}`, "serving.prompts_file"},
		{"completions", `{"prompt":"a","Instructions":"b"}`, "serving.pathway to responses"},
		{"chat", `{"system_prompt":"s",` + user + `}`, "put it into the messages"},
		{"chat", `{"tools":[{"input_schema":{}}],` + user + `}`, "serving.pathway to messages"},
		{"messages", `[{"role":"user","content":[{"type":"image_url"}]}]`, "serving.pathway to chat"},
		{"chat", `{"prompt":[1,2]}`, "serving.pathway to completions"},
	} {
		_, err := workload.NewServing(t.Context(), configured(t, "pathway="+c[0], "requests_file="+file(t, c[1])), nil, 0, 1)
		assert.ErrorContains(t, err, c[2], c[1])
	}
}

func TestSeveralModelsAreNamedOrAskedFor(t *testing.T) {
	given := "requests_file=" + file(t, `{"model":"lora-a","prompt":"a"}`, `{"model":"lora-b","turns":["a"]}`)
	w := opened(t, configured(t, given), 0, 1)
	assert.Contains(t, said(w), `"lora-a" (1), "lora-b" (1), and all requests go to one: set serving.models`)
	assert.Empty(t, round(w)[0].Model)
	own := opened(t, configured(t, given, "models=recorded"), 0, 1)
	assert.Equal(t, []string{"lora-a", "lora-b"}, []string{round(own)[0].Model, round(own)[1].Model})
	assert.NotEqual(t, w.Key(), own.Key())
}

func TestADoubtfulUnitIsAWarning(t *testing.T) {
	lines := func(format string, gap float64) (path string) {
		var all []string
		for i := range 8 {
			all = append(all, fmt.Sprintf(format, gap*float64(i)))
		}
		return file(t, all...)
	}
	const request, traced = `{"timestamp":%v,"prompt":"a","output_length":1}`, `{"timestamp":%v,"input_length":9,"output_length":1}`
	for given, want := range map[string]string{
		"requests_file=" + lines(request, 250):                   "span 29m10s if their times are in seconds, as they are taken to be, and 1.75s with serving.time_unit=ms",
		"trace_file=" + lines(traced, 2):                         "and 14s with serving.time_unit=s",
		"requests_file=" + lines(request, 250) + " time_unit=ms": "",
		"requests_file=" + lines(request, 1):                     "",
		"trace_file=" + lines(traced, 250):                       "",
	} {
		warnings := opened(t, configured(t, strings.Fields(given)...), 0, 1).Account().Warnings
		assert.Contains(t, strings.Join(warnings, ""), want)
		assert.Equal(t, want == "", warnings == nil, warnings)
	}
}

func TestADelayFollowsTheAnswerBefore(t *testing.T) {
	for _, setting := range []string{"trace_file", "requests_file"} {
		for _, start := range []string{"", `"timestamp":0,`} {
			const rest = `"input_length":9,"output_length":%d,"prompt":"a"}`
			w := opened(t, configured(t, "trace_speed=2", setting+"="+file(t,
				fmt.Sprintf(`{"session_id":"a",`+start+rest, 1), fmt.Sprintf(`{"session_id":"b",`+start+rest, 4),
				fmt.Sprintf(`{"session_id":"a","delay":3000,`+rest, 2), fmt.Sprintf(`{"session_id":"a","delay":500,`+rest, 3))), 0, 1)
			var got []string
			for _, r := range round(w) {
				got = append(got, fmt.Sprint(r.Session, r.Turn, r.MaxTokens, r.think))
			}
			assert.Equal(t, []string{"1 1 1 0s", "1 2 2 1.5s", "1 3 3 250ms", "2 1 4 0s"}, got, setting)
			assert.Equal(t, start != "", w.Schedule(1).OpenLoop)
		}
	}
}

func TestTheFileShowsTheSizeOfItsBlocks(t *testing.T) {
	var lines []string
	for i := range 10 { // each has the same first quarter
		ids := make([]int, 32)
		for k := range ids {
			ids[k] = k + 100*i*min(k/8, 1)
		}
		list, _ := json.Marshal(ids) // numbers always encode
		lines = append(lines, fmt.Sprintf(`{"timestamp":%d,"input_length":2048,"output_length":1,"hash_ids":%s}`, 100*i, list))
	}
	given := "trace_file=" + file(t, lines...)
	share := func(w *workload.Serving) (cached float64) {
		for _, r := range round(w) {
			cached += float64(r.PlannedCached) / 20480
		}
		return cached
	}
	w := opened(t, configured(t, given), 0, 1)
	assert.InDelta(t, 0.225, share(w), 1e-9)
	assert.Contains(t, said(w), "blocks of 64 tokens")
	assert.InDelta(t, 0.9, share(opened(t, configured(t, given, "block_tokens=512"), 0, 1)), 1e-9)
	before := w.AsBefore(t.Context())
	require.NoError(t, before.WarmUp(counting(1), nil))
	assert.InDelta(t, 0.9, share(before), 1e-9)
}

func TestDrawsAreCapped(t *testing.T) {
	w := opened(t, configured(t, "input_lengths=lognormal(1000,600)", "max_input_tokens=1500", "prefix_tokens=100", "turns=3", "output_tokens=10", "num_requests=300"), 0, 1)
	atCap := 0
	for _, r := range round(w) {
		tokens := r.PlannedInput + 10*(r.Turn-1)
		require.LessOrEqual(t, tokens, 1500)
		atCap += tokens / 1500
	}
	assert.Greater(t, atCap, 50)
	assert.Contains(t, said(w), "caps the prompts at 1500 tokens")
}

func TestLeavingOutALogsMembersKeepsItsKey(t *testing.T) {
	w := opened(t, configured(t, "requests_file="+file(t, `{"prompt":"Hi","api_key":"k","response":"r"}`)), 0, 1)
	assert.NotContains(t, round(w)[0].Body, "api_key")
	assert.Equal(t, "requests 2fe66599f554f42f", w.Key()["input"], "as commit 8e2cbc0 has it")
	assert.Nil(t, w.AsBefore(t.Context()))
}
