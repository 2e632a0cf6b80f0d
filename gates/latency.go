package gates

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/ground/machine/host"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/ground/userfile"
	"github.com/tarebench/tare/internal/prompt"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/tell"
)

const (
	longRounds      = 3 // of a long-prompt baseline, and at most of a suspicion: a sample can take a minute
	mostPromptBytes = 32 << 20
	longQuestion    = "\n\nWhat is this text about?"
)

// A latencyGate is what the settings mean for one of the gates that send one
// request at a time.
type latencyGate struct {
	Check
	cfg            Config
	lengths        []int // rising
	lengthSetting  string
	repeats        int
	limits         regress.Limits
	baselineRounds int
	mostRounds     int
}

func newLatencyGate(c Check, cfg Config) latencyGate {
	t := cfg.TTFT
	g := latencyGate{
		Check: c, cfg: cfg, lengths: slices.Compact(slices.Sorted(slices.Values(t.PromptLengths))), lengthSetting: "ttft.prompt_lengths",
		repeats: t.Repeats, limits: regress.Limits{MedianPct: t.MedianLimitPct, P90Pct: t.P90LimitPct, Floor: t.NoiseFloor},
		baselineRounds: regress.BaselineRounds, mostRounds: t.MaxRounds,
	}
	if c.Kind != report.Long {
		return g
	}
	long, limit := cfg.Long, 5.0
	if c.Warm {
		limit = 25 // warm TTFT of a long prompt is short, and spreads widely
	}
	g.lengths, g.lengthSetting, g.repeats = []int{long.MinPromptTokens}, "long.min_prompt_tokens", long.Repeats
	g.limits.MedianPct, g.limits.P90Pct = *cmp.Or(long.MedianLimitPct, &limit), *cmp.Or(long.P90LimitPct, &limit)
	g.baselineRounds, g.mostRounds = longRounds, longRounds
	if g.cfg.ExtraBody = maps.Clone(cfg.ExtraBody); g.cfg.ExtraBody == nil {
		g.cfg.ExtraBody = map[string]json.RawMessage{}
	}
	if _, set := cfg.ExtraBody["chat_template_kwargs"]; !set {
		g.cfg.ExtraBody["chat_template_kwargs"] = json.RawMessage(`{"enable_thinking":false}`)
	}
	return g
}

func metricName(length int) string { return "ttft_ms/" + strconv.Itoa(length) }

func (g latencyGate) seriesNames() (names []string) {
	for _, length := range g.lengths {
		names = append(names, metricName(length))
	}
	return names
}

// A latencyRun is a latencyGate under way.
type latencyRun struct {
	latencyGate
	servers []*server // the candidate, and in a paired run the reference
	sizes   map[string]baseline.Prompt
	texts   map[int]string // by length
	shots   []shot
	rounds  int

	sizedBefore bool // the sizes are the baseline's
}

func runLatency(ctx context.Context, r *report.Report, g latencyGate) (write func(io.Writer) error, err error) {
	run := &latencyRun{latencyGate: g, sizes: map[string]baseline.Prompt{}, texts: map[int]string{}}
	urls := []string{g.cfg.URL}
	if g.Kind == report.Paired {
		if g.cfg.URL == "" || g.cfg.Against == "" {
			return nil, errors.New("a paired run needs both url, the server to judge, and against, the reference")
		}
		urls = append(urls, g.cfg.Against)
	}
	r.Server = settings.SafeURL(g.cfg.URL)
	for _, url := range urls {
		var own clients.Config
		if len(run.servers) > 0 {
			own.Model = run.servers[0].model
		}
		s, err := reach(ctx, g.cfg, url, "chat", own)
		if err != nil {
			return nil, err
		}
		defer s.close()
		run.servers = append(run.servers, s)
	}
	if err := run.describe(r); err != nil {
		return nil, err
	}
	golden := new(tell.Golden)
	if g.Kind != report.Paired {
		if golden, err = tell.OpenGolden(r, g.cfg.Common, g.goldenName()); err == nil {
			err = golden.Require(g.seriesNames()...)
		}
		if err != nil {
			return nil, err
		}
	}

	defer host.Settle(nil, 1)()
	if err := run.sizePrompts(ctx, golden.Prompts()); err != nil {
		return nil, explainCut(err, g.lengthSetting)
	}
	err = run.takeRounds(ctx, r, golden)
	run.fill(r)
	if err == nil {
		run.judge(r, golden)
		if g.Kind != report.Paired && golden.Keeps(r, g.cfg.Common) {
			golden.Store(r, run.sizes, run.storedSeries())
			golden.KeepImprovements(r, run.improved)
		}
	}
	return run.writeRequests, err
}

func (g latencyGate) goldenName() string {
	if g.Kind == report.Long {
		return g.String() + "-" + cmp.Or(g.cfg.Long.Profile, "dense")
	}
	return g.String()
}

// describe completes the Workload of r, and reads the user's own text if there is one.
func (run *latencyRun) describe(r *report.Report) error {
	run.servers[0].describe(r)
	w := r.Workload
	w["prompt_lengths"] = strings.ReplaceAll(strings.Trim(fmt.Sprint(run.lengths), "[]"), " ", ",")
	w["repeats"], w["prompt"], w["warmup"] = strconv.Itoa(run.repeats), "built-in "+prompt.Version, strconv.FormatBool(run.cfg.Warmup)
	if run.Kind == report.Paired {
		reference := run.servers[1]
		r.Server += ", against " + reference.label + ", model " + reference.shownModel()
		if reference.model != run.servers[0].model {
			r.Warnings = append(r.Warnings, "the reference does not list the candidate's model, so two models are compared: set model if that is not meant")
		}
	}
	if run.Kind != report.Long {
		return nil
	}
	w["profile"] = run.cfg.Long.Profile
	if file := run.cfg.Long.PromptFile; file != "" {
		text, err := userfile.Text(settings.Path(file), mostPromptBytes)
		if text = strings.TrimSpace(text); err == nil && text == "" {
			err = fmt.Errorf("%s is empty", file)
		}
		if err != nil {
			return fmt.Errorf("long.prompt_file: %w", err)
		}
		run.texts[run.lengths[0]], w["prompt"] = text, fmt.Sprintf("file %.8x", sha256.Sum256([]byte(text)))
	}
	return nil
}

// sizePrompts settles the text of each length, and warms the servers up. Sizes
// that a baseline holds are kept, so that the work stays the same.
func (run *latencyRun) sizePrompts(ctx context.Context, stored map[string]baseline.Prompt) (err error) {
	const longWarmUpWords = 64
	run.sizedBefore = len(stored) > 0
	sizer := prompt.Sizer{Count: func(words int) (int, error) {
		return run.servers[0].warmUp(ctx, prompt.Filler(words), run.lengthSetting)
	}}
	for _, length := range run.lengths {
		size, known := stored[metricName(length)]
		unwarmed := run.servers
		switch {
		case known:
		case run.texts[length] != "":
			size.Words = len(strings.Fields(run.texts[length]))
		case !run.cfg.Warmup:
			size.Words = length
		case run.Kind == report.Long:
			size, err = sizer.AtLeast(length)
		default:
			size, err = sizer.Near(length)
			unwarmed = unwarmed[1:]
		}
		warmUpWords := size.Words
		if run.Kind == report.Long {
			warmUpWords = min(longWarmUpWords, length)
		}
		for _, s := range unwarmed {
			if err == nil && run.cfg.Warmup {
				_, err = s.warmUp(ctx, prompt.Filler(warmUpWords), run.lengthSetting)
			}
		}
		if err != nil {
			return fmt.Errorf("at %d tokens: %w", length, err)
		}
		if run.sizes[metricName(length)] = size; run.texts[length] == "" {
			run.texts[length] = prompt.Filler(size.Words)
			if run.Kind == report.Long {
				run.texts[length] += longQuestion
			}
		}
	}
	return nil
}

// takeRounds measures until there is a verdict, or enough for a new baseline.
func (run *latencyRun) takeRounds(ctx context.Context, r *report.Report, golden *tell.Golden) error {
	b := newBudget(ctx, run.cfg, golden, run.baselineRounds, run.mostRounds)
	if run.Kind == report.Paired {
		b.recording, b.held = false, true
	}
	for {
		began := time.Now()
		if err := run.takeRound(ctx); err != nil {
			return err
		}
		if run.cacheVerdict() == report.Fail {
			return nil
		}
		more, err := b.another(ctx, r, run.rounds, time.Since(began), func() bool {
			outcome, _ := run.apply(golden.File, false, 0)
			return outcome == regress.More
		})
		if !more {
			return err
		}
	}
}
