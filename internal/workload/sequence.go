package workload

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/textfile"
)

const maxPromptBytes = 32 << 20

// A Sequence is the Workload of the gates that send one request at a time.
type Sequence struct {
	Shape                            // its Lengths lack those that WarmUp left out
	Sizes map[string]baseline.Prompt // by series, once WarmUp has settled them

	cfg    settings.Gates
	asked  []int          // the lengths of the settings
	texts  map[int]string // by length
	own    string         // the text of long.prompt_file
	seed   uint64         // of the order of the sides
	remedy remedy
	sides  []metrics.Side // that it is sent to
}

// A Shape says which requests a round of a Sequence has.
type Shape struct {
	Check   report.Traits
	Warm    bool
	Lengths []int // rising
	Repeats int
}

// NewSequence reads the user's own text, if there is one.
func NewSequence(cfg settings.Gates, shape Shape) (*Sequence, error) {
	w := &Sequence{Shape: shape, Sizes: map[string]baseline.Prompt{}, cfg: cfg, sides: []metrics.Side{metrics.Candidate}, asked: shape.Lengths, texts: map[int]string{}, seed: rand.Uint64()}
	file := cfg.Long.PromptFile
	if !shape.Check.Long || file == "" {
		return w, nil
	}
	text, err := textfile.Read(settings.Path(file), maxPromptBytes)
	if err != nil {
		return nil, fmt.Errorf("long.prompt_file: %w", err)
	}
	w.own = strings.TrimSpace(text)
	if w.own == "" {
		return nil, fmt.Errorf("long.prompt_file: %s is empty", file)
	}
	return w, nil
}

// Key implements Workload. It has the lengths that were asked for, so that a context that
// shrinks cannot turn the gate off.
func (w *Sequence) Key() map[string]string {
	key := map[string]string{
		"prompt_lengths": strings.ReplaceAll(strings.Trim(fmt.Sprint(w.asked), "[]"), " ", ","),
		"repeats":        strconv.Itoa(w.Repeats), "prompt": "built-in " + textVersion, "warmup": strconv.FormatBool(w.cfg.Warmup),
	}
	if w.Check.Long {
		key["profile"] = w.cfg.Long.Profile
	}
	if w.cfg.TTFT.MaxTokens != ShortAnswer {
		key["max_tokens"] = strconv.Itoa(w.cfg.TTFT.MaxTokens)
	}
	if p := w.cfg.TTFT.Pathway; p != settings.Defaults[settings.Gates]().TTFT.Pathway {
		key["pathway"] = p
	}
	if w.own != "" {
		key["prompt"] = fmt.Sprintf("file %.8x", sha256.Sum256([]byte(w.own)))
	}
	return key
}

// On returns the same work for some sides.
func (w *Sequence) On(sides []metrics.Side) *Sequence {
	part := *w
	part.sides = sides
	return &part
}

// Steps returns the requests of one round, which have the ids from FirstID on. The lengths
// take turns, so that a spell of noise does not fall on one, and the sides of a pair come
// in random order.
func (w *Sequence) Steps(round int) (steps []metrics.Step) {
	random := rand.New(rand.NewPCG(w.seed, uint64(round)))
	for repeat := range w.Repeats {
		for _, length := range w.Lengths {
			for _, side := range random.Perm(len(w.sides)) {
				step := metrics.Step{Length: length, Repeat: repeat, Side: w.sides[side]}
				if w.Warm {
					priming := step
					priming.Priming = true
					steps = append(steps, priming)
				}
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// Requests implements Workload.
func (w *Sequence) Requests() int { return len(w.Steps(1)) }

// FirstID returns the id of a round's first request.
func (w *Sequence) FirstID(round int) int {
	perSide, sides := w.Requests()/len(w.sides), 1
	if w.Check.Paired {
		sides = 2
	}
	return ((round-1)*sides + int(w.sides[0])) * perSide
}

// Schedule implements Workload. Every sample has a new tag, a warm one too. Its priming
// request is then cold, and shows what the cache saves.
func (w *Sequence) Schedule(round int) load.Schedule {
	return load.Schedule{Sessions: func(yield func(load.Session) bool) {
		req := clients.Request{ID: w.FirstID(round), MaxTokens: w.cfg.TTFT.MaxTokens}
		for _, step := range w.Steps(round) {
			if step.Priming || !w.Warm {
				req.Prompt = Fresh(w.texts[step.Length])
				req.SessionID = sessionID(rand.Uint64(), 0) // which keeps a warm sample on the replica that was primed
			}
			if !yield(load.Session{First: req}) {
				return
			}
			req.ID++
		}
	}}
}

// LengthSetting names what sets the length of the prompts.
func (w *Sequence) LengthSetting() string {
	if w.Check.Long {
		return "long.min_prompt_tokens"
	}
	return "ttft.prompt_lengths"
}
