package fidelity

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/mockserver"
)

// A workload is what the settings mean for one pathway.
type workload struct {
	settings.Preflight
	clients.Pathway
	ownClient bool

	schedule   mockserver.Schedule // as both books must show it
	words      int                 // of the prompt
	segments   int                 // of paced input
	segmentGap time.Duration
	inputTime  time.Duration
}

func newWorkload(cfg settings.Preflight, pathway string, ownClient bool) (workload, error) {
	p, err := clients.Find(pathway)
	w := workload{Preflight: cfg, Pathway: p, ownClient: ownClient}
	ceilDiv := func(a, b int) int { return (a + b - 1) / max(b, 1) }
	switch {
	case p.TakesAudio:
		w.schedule = mockserver.Schedule{First: cfg.STT.ServerTTFC, Gap: cfg.STT.ServerTPOC, Chunks: cfg.STT.NumResponseChunks}
		samples := max(int(math.Round(cfg.STT.InputLength.Seconds()*float64(cfg.STT.SampleRate))), 1)
		w.segments = ceilDiv(2*samples, cfg.STT.InputChunkBytes)
		w.inputTime = cfg.STT.InputLength
	case p.MakesAudio:
		w.schedule = mockserver.Schedule{First: cfg.TTS.ServerTTFC, Gap: cfg.TTS.ServerTPOC, Chunks: cfg.TTS.NumResponseChunks}
		w.words = cfg.TTS.InputTokens
		if p.Paced {
			w.segments = ceilDiv(w.words, cfg.TTS.InputChunkTokens)
			w.segmentGap = cfg.TTS.SegmentGap()
			w.inputTime = time.Duration(w.segments) * w.segmentGap
		}
	case p.Streams:
		w.schedule = mockserver.Schedule{First: cfg.Text.ServerTTFC, Gap: cfg.Text.ServerTPOC, Chunks: max(cfg.Text.NumResponseChunks, p.MinTokens)}
		w.words = cfg.Text.InputTokens
		if w.unstreamed() {
			w.schedule.Chunks = 1
		}
	default:
		w.schedule = mockserver.Schedule{First: cfg.Text.ServerTTFC, Chunks: 1}
		w.words = cfg.Text.InputTokens
	}
	return w, err
}

func (w workload) unstreamed() bool {
	return w.OptionalStream && !w.Text.CompletionsStream || w.wholeAnswers()
}

func (w workload) wholeAnswers() bool {
	return w.MakesTokens && w.Text.Stream != nil && !*w.Text.Stream
}

func (w workload) images() int {
	if !w.TakesImages {
		return 0
	}
	return w.Text.Images
}

func (w workload) batchSize() int {
	if !w.Batches {
		return 1
	}
	return max(w.Text.BatchSize, 1)
}

// cancelFraction is 0 for an answer with no middle to leave in.
func (w workload) cancelFraction() float64 {
	if !w.MakesTokens || w.schedule.Chunks < 2 {
		return 0
	}
	return w.Text.CancelFraction
}

func (w workload) subAgents() int {
	if w.turns() == 1 {
		return 0
	}
	return w.Text.SubAgents
}

// requests is how many a conversation has, with those of its sub-agents.
func (w workload) requests() int { return w.turns() + (w.turns()-1)*w.subAgents() }

// extras names what a request has beside its text, by the names of a baseline's key.
func (w workload) extras() map[string]string {
	extras := map[string]string{}
	set := func(name string, has bool, format string, values ...any) {
		if has {
			extras[name] = fmt.Sprintf(format, values...)
		}
	}
	size := settings.ImageSize(w.Text.ImageSize)
	set("images", w.images() > 0, "%d × %dx%d images", w.images(), size.X, size.Y)
	set("batch", w.batchSize() > 1, "batches of %d", w.batchSize())
	set("sub_agents", w.subAgents() > 0, "%d sub-agents between turns", w.subAgents())
	set("cancel", w.cancelFraction() > 0, "%g%% leave halfway", 100*w.cancelFraction())
	return extras
}

// session is the length of one request.
func (w workload) session() time.Duration { return w.inputTime + w.schedule.Due(w.schedule.Chunks-1) }

func (w workload) rampup() time.Duration {
	if w.Rate > 0 {
		return 0
	}
	if w.Rampup != nil {
		return *w.Rampup
	}
	return w.session()
}

// turns is the length of a conversation, which only text has.
func (w workload) turns() int {
	if !w.MakesTokens {
		return 1
	}
	return max(w.Text.Turns, 1)
}

func (w workload) conversations() int { return (w.NumSessions + w.requests() - 1) / w.requests() }

// streams is how many conversations are under way at once. Under a rate it is the mean, by Little's law.
func (w workload) streams() int {
	streams := float64(w.Concurrency)
	if w.Rate > 0 {
		streams = w.steadyStreams()
	}
	return max(int(min(streams, float64(w.conversations()))), 1)
}

// steadyStreams is how many conversations the rate keeps under way, once the first have ended.
func (w workload) steadyStreams() float64 { return math.Ceil(w.Rate * w.conversationSeconds()) }

func (w workload) conversationSeconds() float64 {
	turns := float64(w.turns())
	forks := (turns - 1) * float64(min(w.subAgents(), 1))
	return (turns+forks)*w.session().Seconds() + (turns-1)*w.Text.Think.Seconds()
}

// endsBeforeSteady reports whether a rate's last conversation is due before its first has ended.
func (w workload) endsBeforeSteady() bool { return float64(w.conversations()) < w.steadyStreams() }

// loadSetting names the setting that says how heavy the load is.
func (w workload) loadSetting() string {
	if w.Rate > 0 {
		return "rate"
	}
	return "concurrency"
}

func (w workload) estimate() time.Duration {
	atOnce := w.streams()
	if w.Workers > 0 {
		atOnce = min(atOnce, w.Workers)
	}
	seconds := math.Ceil(float64(w.conversations())/float64(atOnce))*w.conversationSeconds() + w.rampup().Seconds()
	if w.Rate > 0 {
		seconds = max(seconds, float64(w.conversations()-1)/w.Rate+w.conversationSeconds())
	}
	if w.Warmup {
		seconds += w.session().Seconds()
	}
	const years = 6 * 365 * 24 * time.Hour // keeps an absurd workload from overflowing
	return time.Duration(min(seconds, years.Seconds()) * float64(time.Second))
}

// footprint counts each chunk and segment twice, since there are two books.
func (w workload) footprint() host.Footprint {
	f := host.Footprint{Requests: w.NumSessions, InFlight: w.streams(), Chunks: 2 * w.schedule.Chunks, Segments: 2 * w.segments, PromptWords: w.words * w.batchSize()}
	f.InFlight *= max(w.subAgents(), 1)
	if w.TakesAudio {
		f.AudioBytes = 2 * w.STT.InputLength.Seconds() * float64(w.STT.SampleRate)
	}
	return f
}

func (w workload) mock() mockserver.Config {
	return mockserver.Config{
		Text: w.schedule, TTS: w.schedule, STT: w.schedule, Only: w.Name,
		Addr: w.MockAddr, TLS: w.TLS, Streams: w.streams(), PortableClock: !clock.Named(w.Clock).Tuned(),
	}
}

// url is where the clients send.
func (w workload) url(mock *mockserver.Process) string { return cmp.Or(w.Via, mock.URL) }

func (w workload) clientsUseTLS() bool {
	scheme, _, _ := strings.Cut(strings.ToLower(w.Via), "://")
	return scheme == "https" || scheme == "wss" || w.Via == "" && w.TLS
}

// tlsConfig trusts what the clients connect to: the gateway, or else the mock.
func (w workload) tlsConfig(mock *mockserver.Process) (*tls.Config, error) {
	if w.Via != "" {
		return target.TLSConfig(w.CAFile, w.Gateway)
	}
	return &tls.Config{RootCAs: mock.Roots}, nil
}

func (w workload) client(mock *mockserver.Process) (*clients.Builtin, error) {
	tlsConfig, err := w.tlsConfig(mock)
	if err != nil {
		return nil, err
	}
	cfg := clients.Config{
		URL: w.url(mock), TLS: tlsConfig, Model: mockserver.Model, SendID: true, PortableClock: !clock.Named(w.Clock).Tuned(),
		Pinned: true, Unstreamed: w.unstreamed(), WholeAnswers: w.wholeAnswers(),
		Voice: w.TTS.Voice, SegmentWords: w.TTS.InputChunkTokens, SegmentGap: w.segmentGap,
		SampleRate: w.STT.SampleRate, SegmentBytes: w.STT.InputChunkBytes,
	}
	if w.Via != "" {
		cfg.Proxy = w.Proxy
	}
	if w.TakesAudio {
		cfg.Audio = clients.Tone(w.STT.InputLength, w.STT.SampleRate)
	}
	return clients.New(w.Name, cfg)
}

func (w workload) prompt() string { return strings.TrimSpace(strings.Repeat("word ", w.words)) }

// server says what is measured.
func (w workload) server() string {
	if w.Via == "" {
		return "mock in its own process"
	}
	return "mock in its own process, via " + secret.SafeURL(w.Via)
}

// shape holds the settings that change one request's work, and how it is timed.
func (w workload) shape() map[string]string {
	shape := map[string]string{
		"pathway": w.Name, "clock": clock.Named(w.Clock).String(),
		"chunks": strconv.Itoa(w.schedule.Chunks), "ttfc": w.schedule.First.String(), "tpoc": w.schedule.Gap.String(),
	}
	if w.words > 0 {
		shape["input_tokens"] = strconv.Itoa(w.words)
	}
	if w.Paced {
		shape["input"] = fmt.Sprintf("%d segments in %v", w.segments, w.inputTime)
	}
	if w.TakesAudio {
		shape["sample_rate"] = strconv.Itoa(w.STT.SampleRate)
	}
	maps.Copy(shape, w.extras())
	if w.OptionalStream || w.wholeAnswers() {
		shape["stream"] = strconv.FormatBool(!w.unstreamed())
	}
	if w.Via != "" {
		shape["via"] = "gateway " + baseline.HostOf(w.Via)
	}
	if w.Via != "" && w.Proxy != "" {
		shape["proxy"] = "true"
	}
	if w.turns() > 1 {
		shape["turns"] = fmt.Sprintf("%d, %v apart", w.turns(), w.Text.Think)
	}
	if w.TLS {
		shape["tls"] = "true"
	}
	if w.ownClient {
		shape["client"] = "own"
	}
	if w.Workers > 0 {
		shape["workers"] = strconv.Itoa(w.Workers)
	}
	return shape
}

// key holds every setting that changes the work.
func (w workload) key() map[string]string {
	key := w.shape()
	key["num_sessions"] = strconv.Itoa(w.NumSessions)
	key["warmup"] = strconv.FormatBool(w.Warmup)
	if w.Rate > 0 {
		key["rate"] = strconv.FormatFloat(w.Rate, 'g', -1, 64)
		return key
	}
	key["concurrency"] = strconv.Itoa(w.Concurrency)
	key["rampup"] = w.rampup().String()
	return key
}

// coverage says what a certificate for w is good for.
func (w workload) coverage() string {
	load := fmt.Sprintf("%d streams", w.streams())
	if w.endsBeforeSteady() {
		load = fmt.Sprintf("a burst of %d sessions, %g a second", w.conversations(), w.Rate)
	} else if w.Rate > 0 {
		load = fmt.Sprintf("%g sessions a second (about %s)", w.Rate, load)
	}
	if w.clientsUseTLS() {
		load += " over TLS"
	}
	text := fmt.Sprintf("covers %s at %s, with %d chunks each: the first after %v", w.Name, load, w.schedule.Chunks, w.schedule.First)
	if w.schedule.Chunks > 1 {
		text += fmt.Sprintf(", then one every %v", w.schedule.Gap)
	}
	if w.turns() > 1 {
		text += fmt.Sprintf("; conversations of %d turns, %v apart", w.turns(), w.Text.Think)
	}
	for _, extra := range slices.Sorted(maps.Values(w.extras())) {
		text += "; " + extra
	}
	if w.Paced {
		text += fmt.Sprintf("; %d input segments in %v", w.segments, w.inputTime)
	}
	if w.Rate > 0 {
		return text + "; Poisson arrivals"
	}
	return text + fmt.Sprintf("; ramp-up %v", w.rampup())
}
