package clients

import (
	"bufio"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// splinter cuts each write into pieces that arrive at its time. Seed 0 gives single bytes.
func splinter(writes []write, seed uint64) (pieces []write) {
	random := rand.New(rand.NewPCG(seed, 0))
	for _, w := range writes {
		for rest := w.data; rest != ""; {
			n := min(1+random.IntN(1<<(seed%10)), len(rest))
			pieces, rest = append(pieces, write{w.at, rest[:n]}), rest[n:]
		}
	}
	return pieces
}

// content returns what a record says, with its stamps only counted.
func content(rec *Record) Record {
	return Record{Outputs: make([]Stamp, len(rec.Outputs)), Others: make([]Stamp, len(rec.Others)), OutputBytes: rec.OutputBytes,
		SampleRate: rec.SampleRate, Usage: rec.Usage, Timings: rec.Timings, Cause: rec.Cause, Error: rec.Error,
		Choices: rec.Choices, FinishReason: rec.FinishReason, Blank: rec.Blank, SkippedEvents: rec.SkippedEvents, RateAssumed: rec.RateAssumed}
}

func TestSplittingAStreamChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range streamCases(t) {
			whole := replay(readTextStream, c.End == "hang", c.onWire()...)
			for seed := range uint64(20) {
				play := replay
				if seed >= 10 {
					play = replayPolled
				}
				split := play(readTextStream, c.End == "hang", splinter(c.onWire(), seed)...)
				require.Equal(t, content(whole), content(split), "%s, seed %d", c.Name, seed)
				require.Equal(t, offsets(whole, whole.Outputs), offsets(split, split.Outputs), "%s, seed %d", c.Name, seed)
			}
		}
	})
}

// wavHead is that of a stream at 16000 Hz, with a section of odd size before the sound.
var wavHead = "RIFF\xff\xff\xff\xffWAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00" +
	string(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, 16000), 32000)) +
	"\x02\x00\x10\x00LIST\x03\x00\x00\x00abc\x00data\xff\xff\xff\xff"

func TestSplittingAudioChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sound := strings.Repeat("\x00", 1000)
		trailers := "0\r\nX-Long: " + strings.Repeat("x", 2*readSize-8) + "\r\nX-Short: y\r\n\r\n"
		writes := eachSecond(chunkedHead, chunked(wavHead+sound), chunked(sound), chunked(sound), trailers)
		for seed := range uint64(50) {
			rec := replayPolled(readAudio, false, splinter(writes, seed)...)
			require.True(t, rec.OK(), rec.Error)
			assert.Equal(t, []float64{2000, 3000, 3000}, offsets(rec, rec.Outputs))
			assert.Equal(t, []int32{1024, 1024, 952}, rec.OutputBytes)
			assert.Equal(t, 16000, rec.SampleRate)
			assert.Equal(t, []float64{4000}, offsets(rec, []Stamp{rec.Ended}))
		}
	})
}

func fuzzReader(f *testing.F, read reader, seeds ...string) {
	for i, seed := range seeds {
		f.Add(seed, uint64(i))
	}
	f.Fuzz(func(t *testing.T, body string, seed uint64) {
		writes := []write{{0, plainHead + body}}
		require.Equal(t, content(replay(read, false, writes...)), content(replay(read, false, splinter(writes, seed)...)))
	})
}

func FuzzTextStream(f *testing.F) {
	fuzzReader(f, readTextStream, tokenEvent+finishEvent+doneEvent, data(`{"error":{"message":"x"}}`), `{"detail":"x"}`,
		data(`{"choices":[{"index":2,"text":" ","finish_reason":"abort"}],"usage":{"completion_tokens":1e99}}`),
		delta(`{"role":"a","tool_calls":[{}]}`)+data(`{"usage":{"prompt_tokens":1},"timings":{"predicted_n":1}}`))
}

var typedGrammars = []func() grammar{func() grammar { return new(responseEvents) }, func() grammar { return new(messageEvents) }}

func FuzzWAVHead(f *testing.F) {
	fuzzReader(f, readAudio, wavHead+"sound", "RIF", "RIFX", wavHead[:30])
}

func FuzzEvents(f *testing.F) {
	f.Add("\xef\xbb\xbfdata: a\r\ndata\r\n\r\n: note\revent: error\rdata:b\r\rdata: c\n", uint64(0))
	scan := func(writes []write) (events []event) {
		var s eventScanner
		for _, w := range writes {
			for rest := []byte(w.data); len(rest) > 0; {
				var e event
				if e, rest, _ = s.next(rest); e.data != nil {
					events = append(events, event{[]byte(string(e.data)), e.isError})
				}
			}
		}
		return events
	}
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		require.Equal(t, scan([]write{{0, text}}), scan(splinter([]write{{0, text}}, seed)))
	})
}

func FuzzChunkedBody(f *testing.F) {
	f.Add("1;x=y\r\na\r\n0\r\nTrailer: z\r\n\r\n")
	f.Add("7fffffffffffffff\r\nabc")
	unframe := func(r io.Reader) (string, error) {
		body, err := io.ReadAll(&framedBody{in: bufio.NewReaderSize(r, readSize), chunked: true})
		return string(body), err
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, wholeErr := unframe(strings.NewReader(text))
		split, splitErr := unframe(iotest.OneByteReader(strings.NewReader(text)))
		require.Equal(t, whole, split)
		require.Equal(t, wholeErr, splitErr)

		body, err := unframe(strings.NewReader(chunked("a"+text) + chunked(text+"b") + lastChunk))
		require.NoError(t, err)
		require.Equal(t, "a"+text+text+"b", body)
	})
}

func FuzzSplitWords(f *testing.F) {
	f.Add("  one two\u00a0three\n\nfour \xff ", uint8(1))
	f.Add(" ", uint8(0))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		n := int(size) + 1
		parts := splitWords(text, n)
		require.Equal(t, text, strings.Join(parts, ""))
		for i, part := range parts {
			words := len(strings.Fields(part))
			require.True(t, words == n || words < n && i == len(parts)-1, "part %q", part)
			require.True(t, i == 0 || strings.HasPrefix(part, strings.Fields(part)[0]), "part %q", part)
		}
	})
}
