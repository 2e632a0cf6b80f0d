package regress

import "time"

// The constants of the rule and its estimators. docs/noise.md gives the method, and the rates that they lead to.

// The rule.
const (
	// errorBudget is the chance of failing an unchanged server that the paired bounds are worked out for, over
	// all figures and looks. It is half of the 1% that is promised, since a figure has two bounds.
	errorBudget = 0.005

	// earlyShare is the part of that budget for all the looks before the last, which only save time.
	earlyShare = 0.2

	// passChance is how often a change may lie above its interval. A wrong PASS costs less than a wrong FAIL.
	passChance = 0.05

	// minEvidence is the fewest rounds that end a run early. One stall is common, and two happen.
	minEvidence = 3

	// launchLuck is how far two launches of one build may differ: with a deviation of 1% each, once in 200.
	// No number of rounds on the same two processes can see past it.
	launchLuck = 0.0365

	// p90Chance is that of each side's bound on its p90, in pairs of requests. Equal sides are seldom outside
	// both at once. Among fewer than fewestForP90 pairs, p90 is the slowest request.
	p90Chance, fewestForP90 = 0.025, 10

	// likePct is how far apart, in percent, answers or chunks may be in size and still be the same work.
	likePct = 10

	// weakPct is the slowdown that any gate is expected to catch.
	weakPct = 30

	// tailFactor widens the limit of a p99, which in a round of the usual size is its slowest request.
	tailFactor = 5
)

// Two sets of rounds. Rounds in a row say little of the next hour, so no distribution gives these: they were
// chosen on recorded noise, and scored on a recording that was made afterwards.
const (
	// FullRounds is the number of rounds a side that the margin is sized for. Fewer widen it in proportion.
	FullRounds = 10

	// The margin of a run's best round is one deviation of the baseline's rounds, and hostShare of the host's.
	hostShare = 0.5

	// fastestShare narrows the margin for a round's fastest sample, to which noise adds least.
	fastestShare = 0.4

	// blindFactor widens it where the host's state is not known.
	blindFactor = 15

	// Gross bounds it, as a ratio beyond one deviation. Noise alone seldom does that to every round of a run.
	Gross = 1.4

	// hostFactor is how many times as much as the probe a server may suffer from a slower host.
	hostFactor = 1.5

	// A host is busy when tasks wait for a CPU over busyShare of the time.
	busyShare = 0.25

	// What slows a server also makes it vary. Noise and the host explain no more than the square of its
	// deviation over steadyDeviation, under which a server on shared CPUs seldom stays.
	steadyDeviation = 0.01

	// creep is the ratio by which the later half of a steady server's run fails, whatever its first rounds were.
	creep = 1.2

	// passDeviations is the change that passes whatever the limit, since the baseline's own rounds differ by it.
	passDeviations = 2
)

// However steady a server is, it wakes about wakeJitter early or late, and waits a timeSlice for a busy CPU.
const wakeJitter, timeSlice = 300 * time.Microsecond, 10 * time.Millisecond

// Slow requests and long gaps.
const (
	// A wait is slow beyond slowFactor times that of a usual round, and slowExtra more. That is
	// past what a busy scheduler adds, and is a pause that a reader notices.
	slowFactor, slowExtra = 1.5, 40 * time.Millisecond

	// Noise and the host can raise that factor to mostSlowFactor, past the worst that they were recorded to do.
	mostSlowFactor = 4

	// slowPoints is by how many percentage points the share of such waits may rise. A PASS rules out
	// twice that, one request in 50, which takes EnoughRequests.
	slowPoints = 1

	// markingShare of a round's requests must be slow, beyond the usual, to mark it. That is what moves its p99.
	markingShare = 0.01

	// markedChance is that of each side's bound on the share of its rounds with a slow wait. Equal sides
	// are seldom outside both at once.
	markedChance = 0.05

	// EnoughRequests is how many requests it takes to rule out one in 50, at passChance.
	EnoughRequests = 150

	// LoadSpan is how long it takes under load to meet a freeze that comes every few seconds.
	LoadSpan = 5 * time.Second
)

// Past a bound that is at its default, quick rounds may go on for StretchTime, and up to StretchRounds. That is
// little beside the start of a server, and keeps a golden file short enough to read.
const (
	StretchTime   = time.Minute
	StretchRounds = 40
)

// On a shared machine two launches of one build differ by 10% and more, and ten pairs miss a slowdown of 20% unless each shows it. So
// past the default bound quick launches may go on for LaunchStretchTime, and up to StretchLaunches.
const (
	LaunchStretchTime = 5 * time.Minute
	StretchLaunches   = 30

	// The looks past the bound are so many times as strict, since those up to it have spent the error budget.
	stretchStrictness = 3
)

// Baselines.
const (
	// BaselineRounds is the fewest rounds that show a baseline's noise.
	BaselineRounds = 5

	// A baseline must show that a rare stall was not there before. With baselineRequests it would have held six of one in 50.
	baselineRequests = 2 * EnoughRequests

	// BaselineSpan would have held six of a freeze that comes every 3 s.
	BaselineSpan = 20 * time.Second

	// confirmingRuns is how many stored runs in a row must show an improvement
	// before it becomes the level to hold. One or two may be luck.
	confirmingRuns = 3
)

// Resolution is how near, as a ratio, a search brings a load that passes and one that fails.
const Resolution = 1.05
