package clients

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/internal/escape"
)

const (
	ttsPath = "/audio/speech"

	// ttsChunk is the unit in which an unframed body is stamped.
	ttsChunk = 1024

	speechRate    = 24000
	maxSampleRate = 1e7
	maxChannels   = 64
)

func init() {
	register(Pathway{Name: "tts", Kind: Speech, path: ttsPath,
		open: func(c *Builtin) func(Request) Call { return c.tts }})
}

type ttsRequest struct {
	Model          string `json:"model"`
	Voice          string `json:"voice"`
	Input          string `json:"input"`
	ResponseFormat string `json:"response_format"`
	Stream         bool   `json:"stream"`
	StreamFormat   string `json:"stream_format"`
}

func (c *Builtin) tts(req Request) Call {
	body := ttsRequest{c.cfg.Model, cmp.Or(c.cfg.Voice, "alloy"), req.Prompt, "pcm", true, "audio"}
	return c.post(req, ttsPath, "*/*", encode(body), readAudio)
}

func readAudio(rec *Record, resp response) error {
	kind, params, _ := mime.ParseMediaType(resp.header.Get("Content-Type"))
	switch {
	case slices.Contains([]string{"", "application/octet-stream", "binary/octet-stream", "application/x-wav"}, kind),
		strings.HasPrefix(kind, "audio/") && (strings.Contains(kind, "pcm") || strings.Contains(kind, "wav") || kind == "audio/l16" || kind == "audio/raw"):
		rec.adoptFormat(resp.header, params)
	case !strings.HasPrefix(kind, "audio/"):
		_ = resp.conn.SetReadDeadline(time.Now().Add(refusalWait))     // fails only on a closed connection
		text, _ := io.ReadAll(io.LimitReader(resp.body, maxErrorBody)) // whatever came is evidence
		return &Error{Cause: CauseServer, Text: "the answer is " + kind + ", not audio: " + escape.ServerWords(view(text))}
	}
	s := &audioStream{rec: rec}
	return resp.stream(s, &s.sink)
}

// adoptFormat takes the rate of raw PCM from the headers, or from the parameters of its
// media type. Several channels count as mono that takes as many bytes a second.
func (r *Record) adoptFormat(h http.Header, params map[string]string) {
	for _, stated := range []string{params["rate"], h.Get("X-Sample-Rate"), h.Get("X-Audio-Sample-Rate")} {
		rate, _ := strconv.ParseFloat(stated, 64) // 0 states nothing
		r.adoptRate(rate)
	}
	channels, err := strconv.Atoi(cmp.Or(h.Get("X-Audio-Channels"), params["channels"]))
	if err == nil && channels >= 1 && channels <= maxChannels {
		r.SampleRate *= channels
	}
}

// An audioStream cuts a body into chunks of sound. A WAV header is not sound.
type audioStream struct {
	sink    bodySink
	rec     *Record
	head    []byte // the first bytes, until it is known where the sound starts
	inSound bool
	pending int     // bytes short of a whole chunk
	last    arrival // of those bytes
}

func (s *audioStream) take(p []byte, a arrival) (done bool, err error) { return false, s.push(p, a) }

func (s *audioStream) end(readErr error) error {
	if errors.Is(readErr, io.EOF) {
		return s.rec.addAudio(s.last, s.pending)
	}
	return readErr
}

func (s *audioStream) push(p []byte, a arrival) error {
	if !s.inSound {
		s.head = append(s.head, p...)
		if len(s.head) > maxHeader {
			return pastLimit("the WAV header", maxHeader)
		}
		if p, s.inSound = s.skipHeader(); !s.inSound {
			return nil
		}
	}
	for s.pending, s.last = s.pending+len(p), a; s.pending >= ttsChunk; s.pending -= ttsChunk {
		if err := s.rec.addAudio(a, ttsChunk); err != nil {
			return err
		}
	}
	return nil
}

// skipHeader returns the sound in s.head, once all of any WAV header is there.
func (s *audioStream) skipHeader() (sound []byte, ok bool) {
	const riffSize, sectionHead, formatSize = 12, 8, 16
	if n := min(len(s.head), 4); string(s.head[:n]) != "RIFF"[:n] {
		return s.head, true
	}
	for rest := s.head[min(len(s.head), riffSize):]; len(rest) >= sectionHead; {
		name, size := string(rest[:4]), uint64(binary.LittleEndian.Uint32(rest[4:]))
		if rest = rest[sectionHead:]; name == "data" {
			return rest, true
		}
		if size += size % 2; size > uint64(len(rest)) {
			break
		}
		if name == "fmt " && size >= formatSize {
			// As the rate of mono PCM16 that takes as many bytes a second.
			s.rec.adoptRate(float64(binary.LittleEndian.Uint32(rest[8:]) / 2))
		}
		rest = rest[size:]
	}
	return nil, false
}
