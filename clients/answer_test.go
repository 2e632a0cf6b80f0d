package clients

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func finishOf(index int, reason string) string {
	return data(fmt.Sprintf(`{"choices":[{"index":%d,"delta":{},"finish_reason":%s}]}`, index, reason))
}

func replayEvents(events string) *Record {
	return replay(readTextStream, false, write{0, plainHead + events + doneEvent})
}

func TestFinishReasons(t *testing.T) {
	for reason, want := range map[string]finishKind{
		"stop": usualFinish, "LENGTH": usualFinish, "eos_token": usualFinish, "content_filter": unknownFinish, "novel": unknownFinish,
		"abort": failedFinish, "error": failedFinish, "insufficient_system_resource": failedFinish, "Cancelled": failedFinish, "network_error": failedFinish,
	} {
		whole := plainHead + `{"choices":[{"text":"a","finish_reason":"` + reason + `"}]}`
		for _, rec := range []*Record{replayEvents(tokenEvent + finishOf(0, `"`+reason+`"`)), replay(asWhole(readChunk), false, write{0, whole})} {
			assert.Equal(t, reason, rec.FinishReason)
			assert.Equal(t, want == unknownFinish, rec.UnknownFinish(), reason)
			assert.Equal(t, want != failedFinish, rec.OK(), reason)
			assert.Len(t, rec.Outputs, 1, reason)
			if want == failedFinish {
				assert.Equal(t, CauseAborted, rec.Cause)
				assert.Contains(t, rec.Error, reason)
			}
		}
	}
	assert.Equal(t, CauseAborted, replayEvents(tokenEvent+finishOf(0, `{"type":"abort"}`)).Cause)
	assert.Equal(t, "stop", replayEvents(tokenEvent+finishOf(0, `"null"`)+finishEvent).FinishReason)
	assert.Equal(t, "odd", replayEvents(tokenEvent+finishOf(0, `"stop"`)+finishOf(1, `"odd"`)+finishOf(2, `"stop"`)).FinishReason)
	assert.Equal(t, "abort", replayEvents(tokenEvent+finishOf(0, `"odd"`)+finishOf(1, `"abort"`)).FinishReason)
	assert.False(t, replayEvents(tokenEvent).UnknownFinish(), "no reason")
}

func TestAFinishReasonIsShortAndHoldsNoSecret(t *testing.T) {
	const secret = "zq9Xw-0123456789abcdef"
	for _, start := range []string{"", "error "} {
		reason := `"` + start + strings.Repeat(".", maxFinishReason-16) + secret + strings.Repeat(".", 5000) + `"`
		rec := ask(open(t, "chat", serveAnswer(t, plainHead+tokenEvent+finishOf(0, reason)), Config{APIKey: secret}))
		assert.NotContains(t, rec.FinishReason+rec.Error, secret[:5])
		assert.Less(t, len(rec.FinishReason), 2*maxFinishReason)
	}
}

func TestARequestEndsWhenTheWaitForItsEndDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rec := replay(readTextStream, true, eachSecond(plainHead, tokenEvent, finishEvent)...)
		require.True(t, rec.OK(), rec.Error)
		assert.Equal(t, []float64{2000, 7000}, offsets(rec, []Stamp{rec.FinishedAt, rec.Ended}))
	})
}

func TestChoices(t *testing.T) {
	of := func(indices ...int) string {
		var choices []string
		for _, i := range indices {
			choices = append(choices, fmt.Sprintf(`{"delta":{"content":"a"},"index":%d}`, i))
		}
		return data(`{"choices":[` + strings.Join(choices, ",") + `]}`)
	}
	assert.Nil(t, replayEvents(of(0)+of(0)).Choices)
	assert.Len(t, replayEvents(of(0, 0)).Outputs, 1)

	rec := replayEvents(of(0) + of(0, 1) + of(2) + of(0))
	assert.Equal(t, []int32{0, 0, 1, 2, 0}, rec.Choices)
	assert.Len(t, rec.Outputs, 5)

	url := serveAnswer(t, plainHead+of(0)+of(1)+of(2)+doneEvent)
	assert.Nil(t, ask(open(t, "chat", url, Config{})).Choices, "the server numbers its chunks")
	three := Config{ExtraBody: map[string]json.RawMessage{"n": []byte("3")}}
	assert.Equal(t, []int32{0, 1, 2}, ask(open(t, "chat", url, three)).Choices)
}

func TestBlankAnswers(t *testing.T) {
	space := delta(`{"content":" \n\u00a0"}`)
	for events, want := range map[string]bool{
		space + space: true,
		delta(`{"content":[{"type":"text","text":" "}]}`): true,
		space + tokenEvent + space:                        false,
		space + delta(`{"tool_calls":[{"index":0}]}`):     false,
		delta(`{"reasoning":"so","content":" "}`):         false,
		finishEvent: false,
	} {
		assert.Equal(t, want, replayEvents(events).Blank, events)
	}
}

func TestSkippedEventsAreCounted(t *testing.T) {
	rec := replayEvents(data(`{"choices":[{"te`) + ": a comment\n\n" + tokenEvent + data("ping") + data(`{"x":NaN}`))
	assert.True(t, rec.OK())
	assert.Equal(t, 2, rec.SkippedEvents)
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"X: y":                                   0,
		"Retry-After: 2":                         2 * time.Second,
		"Retry-After: 0.5":                       500 * time.Millisecond,
		"Retry-After: 0":                         1,
		"Retry-After: soon":                      1,
		"Retry-After: NaN":                       1,
		"Retry-After: 1e99":                      365 * 24 * time.Hour,
		"Retry-After: 2\r\nretry-after-ms: 1500": 1500 * time.Millisecond,
		"Retry-After: Wed, 21 Oct 2015 07:28:00 GMT":                                        1,
		"Retry-After: Wed, 21 Oct 2015 07:28:03 GMT\r\nDate: Wed, 21 Oct 2015 07:28:00 GMT": 3 * time.Second,
	} {
		url := serveAnswer(t, "HTTP/1.0 429 X\r\n"+header+"\r\n\r\n")
		for _, pathway := range []string{"chat", "stt"} {
			assert.Equal(t, want, ask(open(t, pathway, url, Config{})).RetryAfter, header)
		}
	}
}
