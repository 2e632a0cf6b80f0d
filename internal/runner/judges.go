package runner

import (
	"cmp"
	"slices"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/settings"
)

// TTFTJudge returns the judge of a gate that sends one request at a time, with no baseline yet.
func TTFTJudge(cfg settings.Gates, check report.Traits, warm bool) regress.TTFT {
	j := regress.TTFT{
		Lengths: slices.Sorted(slices.Values(cfg.TTFT.PromptLengths)), Repeats: cfg.TTFT.Repeats, Warm: warm, Long: check.Long, Paired: check.Paired,
		Limits:         regress.Limits{MedianPct: cfg.TTFT.MedianLimitPct, P90Pct: cfg.TTFT.P90LimitPct, Floor: cfg.TTFT.NoiseFloor, Own: ownLimits(cfg)},
		BaselineRounds: regress.BaselineRounds, MaxRounds: cfg.TTFT.MaxRounds,
	}
	if !check.Long {
		return j
	}
	const longRounds = 3 // a sample can take a minute
	j.BaselineRounds, j.MaxRounds = longRounds, longRounds
	j.Lengths = []int{cfg.Long.MinPromptTokens}
	j.Repeats = cfg.Long.Repeats
	unsetPct := 5.0
	if warm {
		unsetPct = 25 // warm TTFT of a long prompt is short, and spreads widely
	}
	j.Limits.MedianPct = *cmp.Or(cfg.Long.MedianLimitPct, &unsetPct)
	j.Limits.P90Pct = *cmp.Or(cfg.Long.P90LimitPct, &unsetPct)
	return j
}

// LoadLimits returns the limits of the gates under load.
func LoadLimits(cfg settings.Gates) regress.Limits {
	s := cfg.Serving
	return regress.Limits{
		MedianPct: s.LatencyLimitPct, P90Pct: s.LatencyLimitPct, ThroughputPct: s.ThroughputLimitPct,
		Floor: cfg.TTFT.NoiseFloor, FailedFraction: s.MaxFailedFraction, Own: ownLimits(cfg),
	}
}

// LimitsOf returns the limits of a gate.
func LimitsOf(cfg settings.Gates, check report.Check, warm bool) regress.Limits {
	if check.Traits().UnderLoad {
		return LoadLimits(cfg)
	}
	return TTFTJudge(cfg, check.Traits(), warm).Limits
}

func ownLimits(cfg settings.Gates) figure.Limits {
	limits, _ := figure.ParseLimits(cfg.Limits) // the settings have been validated
	return limits
}

// LoadJudge returns the judge of a run under load.
func LoadJudge(cfg settings.Gates, stored regress.Baseline) regress.Load {
	pathway, _ := metrics.PathwayOf(cfg.Serving) // the settings have been validated
	return regress.Load{
		Limits: LoadLimits(cfg), Baseline: stored, MaxRounds: cfg.Serving.MaxRounds,
		AskedTokens: cfg.Serving.OutputTokens, WholeAnswers: !pathway.Streams,
	}
}

// PairedLoadJudge returns the judge of two servers that take turns under load.
func PairedLoadJudge(cfg settings.Gates, launched bool) regress.PairedLoad {
	return regress.PairedLoad{Limits: LoadLimits(cfg), Turns: Turns(cfg, launched)}
}

// AddLoadRounds completes a judged run under load with its rounds, its stages and its entry for the golden file.
func (run *Run) AddLoadRounds(judge regress.Load, rounds []metrics.LoadRound, now regress.Profile, prompts map[string]baseline.Prompt) {
	before := judge.Baseline.Profile()
	run.Decision = regress.NameLoadStage(run.Decision, before, now, judge.Limits)
	run.Report.Stages = regress.LoadStages(before, now)
	run.Report.Rounds = metrics.LoadRows(rounds)
	run.Entry = judge.Entry(rounds, prompts)
	run.Entry.Stages = now.Stages
}

// Turns returns the rule for two servers that run all along, or are launched for each turn.
func Turns(cfg settings.Gates, launched bool) regress.Turns {
	turns := regress.Turns{Launched: launched, Most: cfg.Serving.MaxTurns, Setting: "serving.max_turns"}
	if launched {
		turns.Most = cfg.Server.MaxLaunches
		turns.Setting = "server.max_launches"
		turns.Persists = !cfg.Server.MaxLaunchesSet && turns.Most == defaults().Server.MaxLaunches
	}
	turns.SettingMax = settings.Maximum(turns.Setting)
	return turns
}

// BoundTurns returns the rule for a run's turns, or why no slowdown could fail under it.
func (run *Run) BoundTurns(turns regress.Turns) (regress.Turns, error) {
	if run.OneTurn {
		turns.Most, turns.Persists = 1, false
		return turns, nil
	}
	return turns, turns.Validate()
}
