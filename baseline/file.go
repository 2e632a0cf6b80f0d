// Package baseline keeps golden baselines: what a check measured before, on the
// same machine and with the same work, for later runs to be held to.
//
// A [Key] says what was measured, and a [Store] keeps one JSON file for each,
// made to be committed and read in a diff. A file changes only through
// [Store.Add], [Store.Improve] and [Store.Reset], which are atomic and safe to call
// from several processes at once. A file that is damaged, has a merge conflict or comes from
// a newer release is an error, and is never written over.
package baseline

import (
	"strconv"
	"time"
)

// Schema is the version of the golden file format that this release writes. Version 2 adds [Run.Clock], [Run.Answers],
// [Run.Stages] and [Run.Host], and version 3 [File.Summary], [Run.Reason] and more. An older file reads as one without them.
const Schema = 3

// A Key says what a golden file is the baseline of. Runs with different keys
// are never compared.
type Key struct {
	Machine  string            `json:"machine"`         // see ThisMachine
	Check    string            `json:"check"`           // such as ttft-cold or preflight-chat
	Host     string            `json:"host,omitempty"`  // of a remote server; see HostOf
	Model    string            `json:"model,omitempty"` // as the server names it
	Workload map[string]string `json:"workload"`        // every setting that changes the work
}

// Scenario is the member of Key.Workload that holds the name of a run's scenario, if it has one.
const Scenario = "tare.scenario"

// Rounds holds the samples of one series in one run, round by round.
type Rounds = [][]float64

// A File is one golden baseline.
type File struct {
	// Summary says what the file holds, for a reader of a diff. It is written anew with the file, and never read.
	Summary []string `json:"summary,omitempty"`

	Schema      int    `json:"schema"`
	Definitions int    `json:"definitions"` // version of the formulas
	Percentiles string `json:"percentiles"` // name of the percentile rule
	Key

	// Prompts keeps the size of each prompt, by series, so that later runs send
	// the same work.
	Prompts map[string]Prompt `json:"prompts,omitempty"`

	// Runs holds the stored runs, oldest first. The first is the anchor: updates
	// never replace it, so they cannot move the baseline upward.
	Runs []Run `json:"runs"`

	// Improved holds the rounds that stand in for the anchor's, in each series that
	// has become better for good.
	Improved map[string]Rounds `json:"improved,omitempty"`

	// ImprovedHost is the host's state in the latest of those rounds.
	ImprovedHost []Host `json:"improved_host,omitempty"`

	// ImprovedCommit is the revision of the latest of them.
	ImprovedCommit string `json:"improved_commit,omitempty"`
}

// Host returns the host's state in the rounds that set the level of a series, or nil if that is not known.
func (f *File) Host(series string) []Host {
	if _, ok := f.Improved[series]; ok {
		return f.ImprovedHost
	}
	return f.Runs[0].Host
}

// History returns the rounds of one series in each stored run, oldest first, with
// any improvement in the anchor's place.
func (f *File) History(series string) []Rounds {
	runs := make([]Rounds, len(f.Runs))
	for i, run := range f.Runs {
		runs[i] = run.Series[series]
	}
	if rounds, ok := f.Improved[series]; ok {
		runs[0] = rounds
	}
	return runs
}

// TTFTSeries returns the name under which a file keeps the samples of one prompt length,
// and that prompt's size.
func TTFTSeries(length int) string { return "ttft_ms/" + strconv.Itoa(length) }

// A Prompt is the size of a prompt.
type Prompt struct {
	Words  int `json:"words"`
	Tokens int `json:"tokens"` // as the server counted them; 0 if it did not say
}

// A Run is what one stored run measured.
type Run struct {
	RecordedAt time.Time `json:"recorded_at"`
	Commit     string    `json:"commit"`

	// Reason says why the baseline was started afresh with this run.
	Reason string `json:"reason,omitempty"`

	// Commands is a digest of server.build and server.command, where tare built the revision.
	Commands string `json:"commands,omitempty"`

	// ServedBefore is how many other checks the server's launch had served, where tare started it.
	ServedBefore int `json:"served_before,omitempty"`

	// Clock is tuned or portable. It is empty where that is not known.
	Clock string `json:"clock,omitempty"`

	// Steady marks a run with a fill before its window, or with users who pause after a session too. Timed
	// runs, ramps and searches that lack the mark began on an empty server, and later runs take theirs likewise.
	Steady bool `json:"steady,omitempty"`

	// CheckedAnswers marks a run that held the server's counts to its chunks, and took all kinds of text for output. Against
	// an anchor that lacks the mark, later runs are judged and stored as if they had not.
	CheckedAnswers bool `json:"checked_answers,omitempty"`

	// Answers describes the text that each round under load got.
	Answers []Answers `json:"answers,omitempty"`

	// Stages says where the time of a run under load went.
	Stages Stages `json:"stages,omitzero"`

	// Host holds the state of the machine that ran tare, for each round.
	Host []Host `json:"host,omitempty"`

	// Series holds the rounds of each figure, such as "ttft_ms/256". A round is a
	// list of samples, in the unit that the figure's name gives.
	Series map[string]Rounds `json:"series"`
}

// A Host is the state of a machine during one round. Where the system does not count pressure or
// stolen time, they are 0.
type Host struct {
	ProbeMS  []float64 `json:"probe_ms"` // times of a fixed computation
	Pressure []float64 `json:"pressure"` // shares of time in which some task waited for a CPU
	Stolen   float64   `json:"stolen"`   // share of the CPU time that the hypervisor gave to others

	GPU *GPU `json:"gpu,omitempty"` // nil if it was not read
}

// A GPU is the state of a server's GPUs during one round. What was not read is 0.
type GPU struct {
	Throttled float64 `json:"throttled"`           // share of the time
	Cause     string  `json:"cause,omitempty"`     // of that, such as power cap
	ClockMHz  float64 `json:"clock_mhz,omitempty"` // of the slowest one at work
	OtherWork float64 `json:"other_work"`          // how busy they were before the round, with no request under way, as a share
}

// Answers says what the answers of a round were like, on average. A later run is the same
// work only if its answers are as long, and has the same gaps only if its chunks are as large.
type Answers struct {
	Tokens         float64 `json:"tokens"`
	TokensPerChunk float64 `json:"tokens_per_chunk,omitempty"` // 0 where that is not known
}

// Stages holds what tells the causes of a late first token apart. A time is 0 if it was not measured.
type Stages struct {
	AloneMS        float64 `json:"alone_ms"`    // TTFT of one of the run's prompts, with no other request under way
	ShortestMS     float64 `json:"shortest_ms"` // the same of the shortest prompt
	CachedFraction float64 `json:"cached_fraction"`
}
