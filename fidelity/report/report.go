// Package report holds the one result type of every tare check, and its forms:
// text, JSON, CSV, Markdown, Go benchmark format and HTML.
//
// Latencies are in milliseconds. A figure without samples is absent, never 0:
// nil here, null in JSON, a dash in a table, and no line in benchmark format.
package report

import "time"

// Schema is the version of the layout of report.json.
const Schema = 1

// A Verdict is the outcome of a check, or of one of its gates.
type Verdict string

// The verdicts.
const (
	Pass             Verdict = "PASS"               // measured, and within limits
	Fail             Verdict = "FAIL"               // a limit is broken, or the run could not be made
	ServerAtCapacity Verdict = "SERVER_AT_CAPACITY" // the mock missed its own schedule
	Inconclusive     Verdict = "INCONCLUSIVE"       // the noise is larger than the limit being tested
	Info             Verdict = "INFO"               // measured, with nothing to hold it to
)

// An AbortCause says why a run could not be made or finished.
type AbortCause string

// The causes.
const (
	AbortInterrupted  AbortCause = "interrupted"      // by a signal, or by the caller's context
	AbortTimeLimit    AbortCause = "time_limit"       // the run did not fit in it
	AbortSetup        AbortCause = "setup"            // a setting, a file, a baseline, a key or an address is wrong
	AbortHost         AbortCause = "host"             // this machine cannot send the load
	AbortBuild        AbortCause = "build_failed"     // the revision could not be checked out or built
	AbortServerExited AbortCause = "server_exited"    // a server that tare started ended, before or after it was ready
	AbortServerFailed AbortCause = "server_failed"    // it never became ready, failed a request, or cut a prompt short
	AbortNotStopped   AbortCause = "not_stopped"      // a process of its command could not be ended
	AbortReference    AbortCause = "reference_failed" // one of the four above, on the reference of a paired run
)

// The stages that a slowdown can be in.
const (
	StageOverhead = "overhead" // the time of a request, whatever its length
	StagePrefill  = "prefill"
	StageDecode   = "decode"
	StageQueue    = "queue"
	StageCache    = "cache"

	StageRateLimit = "rate limit" // in a search: the server refuses more, with http 429
)

// A Report is the result of one run of one check.
type Report struct {
	Schema      int    `json:"schema"`
	Definitions int    `json:"definitions"` // version of the formulas; different ones are never compared
	Percentiles string `json:"percentiles"` // name of the percentile rule

	Name     string   `json:"name"` // of the test, such as TestPreflight/chat
	Check    Check    `json:"check"`
	Verdict  Verdict  `json:"verdict"`
	Reasons  []string `json:"reasons"`  // what happened, for every verdict but PASS
	Next     []string `json:"next"`     // what to do about it
	Warnings []string `json:"warnings"` // which leave the verdict as it is
	Notes    []string `json:"notes"`    // what the run covers

	// Doubts say why the run may not have measured what was meant. They withhold a PASS, and stand in Reasons or Warnings too.
	Doubts []string `json:"doubts,omitempty"`

	// Routine repeats those of Notes that a terminal shows only on request.
	Routine []string `json:"-"`

	// Aborted marks a run that could not be made or finished. It has the figures that
	// there were, and is no sample for a comparison.
	Aborted    bool       `json:"aborted,omitempty"`
	AbortCause AbortCause `json:"abort_cause,omitempty"`

	// Weak marks a PASS that could not have caught a slowdown of 30%.
	Weak bool `json:"weak,omitempty"`

	// Steady marks a run with a fill before its window, or with users who pause after a session too. The same
	// settings gave other figures in the releases that had neither.
	Steady bool `json:"steady,omitempty"`

	// Stage is the stage that got slower, such as StagePrefill, or that limits the load in a
	// search. It is empty where nothing shows one.
	Stage string `json:"stage,omitempty"`
	// Subtest is the variant of the check that ran: cold, warm, or a preflight's pathway.
	Subtest string `json:"subtest,omitempty"`
	// Scenario is the name of its settings, if they have one.
	Scenario string `json:"scenario,omitempty"`
	// Rank is its place among the combinations of a sweep under load.
	Rank *Rank `json:"rank,omitempty"`
	// Sweep holds this run's value of each swept setting, in the order of the sweep.
	Sweep []Swept `json:"sweep,omitempty"`

	Requests Requests          `json:"requests"`
	Rampup   *Requests         `json:"rampup,omitempty"` // those of a ramp, which are in no other count
	Window   *Window           `json:"window,omitempty"` // of a run in the steady state
	Metrics  map[string]Metric `json:"metrics"`
	Groups   []Group           `json:"groups,omitempty"`
	Replicas []Replica         `json:"replicas,omitempty"`
	Moved    []MovedFigure     `json:"moved_by_lateness,omitempty"`
	Totals   Totals            `json:"totals"`
	Gates    []Gate            `json:"gates"`
	Slowest  []SlowRequest     `json:"slowest_requests,omitempty"` // of the candidate, by the figure of the first gate that did not pass
	Stages   []Stage           `json:"stages,omitempty"`
	Rounds   []Round           `json:"rounds,omitempty"`
	Timeline *Timeline         `json:"timeline,omitempty"`
	Baseline *Baseline         `json:"baseline,omitempty"`
	Accepted Levels            `json:"accepted,omitempty"` // by a reset of a baseline that there was
	Host     *Host             `json:"host,omitempty"`
	Shards   []Shard           `json:"shards,omitempty"` // this one in a shard's report, all of them in a merged one

	// SettledBy is the paired check against the baseline's revision, where the baseline could not decide. The verdict,
	// the reasons and the stage are then that check's, and Gates and the figures the run's own.
	SettledBy *Report `json:"settled_by,omitempty"`

	// Workload holds the model and every setting that changes the work. Two runs
	// are comparable only if their Conditions, which include it, are equal.
	Workload      map[string]string `json:"workload"`
	Settings      map[string]string `json:"settings"`                 // by name, with secrets hidden
	Server        string            `json:"server"`                   // what was measured: a URL, or a description of the mock
	ServerVersion string            `json:"server_version,omitempty"` // as the server states it
	Machine       string            `json:"machine"`
	Clock         string            `json:"clock"`  // tuned or portable
	Commit        string            `json:"commit"` // the revision setting, or else the git commit
	Time          time.Time         `json:"time"`   // when the run began

	// ReferenceCommit is the revision that tare built for the reference of a paired run.
	ReferenceCommit string `json:"reference_commit,omitempty"`

	// Dir is the run's folder within the output folder. ReadAll sets it.
	Dir string `json:"-"`

	// Place orders runs by their commits, from 1. Where some runs of a test have 0, their times order them.
	Place int `json:"-"`
}

// Swept is one setting of a sweep, with its value in one run.
type Swept struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`
}

// Requests counts the measured requests of all rounds.
type Requests struct {
	Scheduled int       `json:"scheduled"`
	OK        int       `json:"ok"`
	Failed    int       `json:"failed"`
	Cancelled int       `json:"cancelled,omitempty"` // by their own client, on purpose
	Unsent    int       `json:"unsent,omitempty"`    // scheduled, but after a failed turn or an early end
	Failures  []Failure `json:"failures,omitempty"`  // most frequent first
	Pairing   *Pairing  `json:"pairing,omitempty"`   // preflight only
}

// A Group is the requests of one model of several, or those whose answers had one value of group_by_header. Its
// latencies are in Report.Metrics, under names such as "ttft_ms/model=lora-a" and "ttft_ms/group=replica-2".
type Group struct {
	By       string   `json:"by"` // model or group
	Value    string   `json:"value"`
	Requests Requests `json:"requests"`

	OutputTokensPerS *float64 `json:"output_tokens_per_s,omitempty"`
	CachedFraction   *float64 `json:"cached_fraction,omitempty"`
}

// A MovedFigure is one that tare has made worse by 1% or more, by sending or reading late.
type MovedFigure struct {
	Metric string  `json:"metric"`
	Stat   string  `json:"stat,omitempty"`
	Value  float64 `json:"value"`

	// OnTime is a latency without that, or the most that a throughput could have been.
	OnTime float64 `json:"on_time"`

	// Stalled says that a stall of tare's host is taken off a latency too, which makes OnTime the least that it could have been.
	Stalled bool `json:"stalled,omitempty"`
}

// A Replica is what one of several pages of server.metrics showed.
type Replica struct {
	Name string `json:"name"` // its host and port

	MostWaiting      *float64 `json:"most_waiting,omitempty"`
	MeanRunning      *float64 `json:"mean_running,omitempty"`
	MostKVCacheUsed  *float64 `json:"most_kv_cache_used,omitempty"`
	Preemptions      *float64 `json:"preemptions,omitempty"`
	CacheHitFraction *float64 `json:"cache_hit_fraction,omitempty"`
}

// A Window says what lay around the measured part of a run in the steady state.
type Window struct {
	OpensS float64  `json:"opens_s"` // after the start of a round
	Fill   Requests `json:"fill"`    // between any ramp and the window
	Drain  Requests `json:"drain"`   // after it, until its own requests had ended

	// StampsNS holds when the window of each round opened and closed, as the requests' stamps count.
	StampsNS [][2]int64 `json:"stamps_ns"`
}

// A Failure is a group of requests that failed for one cause.
type Failure struct {
	Cause   string `json:"cause"`
	Count   int    `json:"count"`
	Example string `json:"example"`

	OnReference bool `json:"on_reference,omitempty"` // of a paired run
}

// Pairing says how the client's and the mock's record books agreed.
type Pairing struct {
	Paired     int `json:"paired"`
	Lost       int `json:"lost"`       // scheduled, but missing from a book
	Mismatched int `json:"mismatched"` // failed, or the counts of chunks or segments differ
	Repeated   int `json:"repeated"`   // seen more than once
	Stray      int `json:"stray"`      // seen by the mock, but never scheduled
}

// Totals are figures of the whole run.
type Totals struct {
	DurationS        float64  `json:"duration_s"`
	OutputTokens     int      `json:"output_tokens"`
	OutputTokensPerS *float64 `json:"output_tokens_per_s"`
	UnseenTokens     int      `json:"unseen_tokens,omitempty"` // of the output: reasoning that was not streamed, and is not in tpot_ms
	InputTokens      int      `json:"input_tokens,omitempty"`  // of successful requests, by the server's count
	InputTokensPerS  *float64 `json:"input_tokens_per_s,omitempty"`
	CachedFraction   *float64 `json:"cached_fraction,omitempty"`  // of those tokens; nil if the server does not say
	Cancelled        int      `json:"cancelled,omitempty"`        // requests whose client left
	Resent           int      `json:"resent,omitempty"`           // requests that went again on a new connection
	Dropped          int      `json:"dropped,omitempty"`          // those of them that no stale connection explains
	RequestsPerS     *float64 `json:"requests_per_s,omitempty"`   // successful requests over the duration
	DocumentsPerS    *float64 `json:"documents_per_s,omitempty"`  // that those had ranked
	RatePerS         *float64 `json:"rate_per_s,omitempty"`       // the rate at which requests really left
	GoodputPerS      *float64 `json:"goodput_per_s,omitempty"`    // requests that met every objective, over the duration
	GoodputFraction  *float64 `json:"goodput_fraction,omitempty"` // the same, as a share of all requests
	MeanConcurrency  *float64 `json:"mean_concurrency,omitempty"`
	PeakConcurrency  int      `json:"peak_concurrency,omitempty"`
	Chunks           int      `json:"chunks"`
	SharedReads      int      `json:"shared_reads"`        // chunks that came in the same read as the one before
	Underruns        *int     `json:"underruns,omitempty"` // times that audio playback would have run dry

	// What a search found. For a workload with times of its own, the rate is that at the speed.
	MaxRatePerS    *float64 `json:"max_rate_per_s,omitempty"`
	MaxConcurrency *float64 `json:"max_concurrency,omitempty"`
	MaxTraceSpeed  *float64 `json:"max_trace_speed,omitempty"`

	MaxRequestsPerS *float64 `json:"max_requests_per_s,omitempty"` // served at that load, whose rate is in sessions
	MaxLoadLow      *float64 `json:"max_load_low,omitempty"`       // the 90% interval of the result
	MaxLoadHigh     *float64 `json:"max_load_high,omitempty"`      // nil if no load failed
	Replicas        *float64 `json:"replicas,omitempty"`           // that search.demand takes

	CostPerMillionOutputTokens *float64 `json:"cost_per_million_output_tokens,omitempty"` // in the currency of cost_per_hour

	ServerStartS *float64 `json:"server_start_s,omitempty"` // from a launch of the candidate until it was ready; the median, if there were several

	// From gpu.source, over the measured time.
	JoulesPerOutputToken *float64 `json:"joules_per_output_token,omitempty"`
	GPUThrottledFraction *float64 `json:"gpu_throttled_fraction,omitempty"`

	// From the counters of the server's Prometheus page, over the run.
	ServerPreemptions           *float64 `json:"server_preemptions,omitempty"`
	ServerCacheHitFraction      *float64 `json:"server_cache_hit_fraction,omitempty"`
	ServerDraftAcceptedFraction *float64 `json:"server_draft_accepted_fraction,omitempty"`

	// What a trace has for the successful requests, and the share of that input which a cache without bounds would serve.
	TraceInputTokens    int      `json:"trace_input_tokens,omitempty"`
	TraceOutputTokens   int      `json:"trace_output_tokens,omitempty"`
	TraceCachedFraction *float64 `json:"trace_cached_fraction,omitempty"`
}

// A Gate is one figure held to one limit.
type Gate struct {
	Metric string `json:"metric"` // a key of Report.Metrics, or the name of a total or a fraction
	Stat   string `json:"stat"`   // min, a percentile such as p99, or empty for a figure that is not a percentile
	Unit   string `json:"unit"`   // of Value, Limit and Baseline: ms, tokens/s, ratio, fraction, count

	Value *float64 `json:"value"`
	Limit *float64 `json:"limit"` // the worst value that passes, or in a preflight the first that fails

	// Result is empty when the gate does not apply to the pathway.
	Result Verdict `json:"result"`
	Blames string  `json:"blames,omitempty"` // harness, mock, host or server
	Stage  string  `json:"stage,omitempty"`  // the stage or prompt length that it watches
	Detail string  `json:"detail,omitempty"`
	// Reason is the one of Report.Reasons that is about this gate, if there is one.
	Reason string `json:"reason,omitempty"`

	Baseline *float64 `json:"baseline,omitempty"`
	Band     *Band    `json:"band,omitempty"`      // range of the baseline's rounds, a paired run's interval, or that of a search
	DriftPct *float64 `json:"drift_pct,omitempty"` // of a fraction, in percentage points

	// LowPct and HighPct are the interval of DriftPct. An end that there is too little data for is nil.
	LowPct  *float64 `json:"low_pct,omitempty"`
	HighPct *float64 `json:"high_pct,omitempty"`
	// Improved marks a change that is clearly for the better.
	Improved bool `json:"improved,omitempty"`
	// Sides holds the two figures of a paired gate, whose Value is their ratio.
	Sides *Sides `json:"sides,omitempty"`

	// DetectablePct is the smallest slowdown that this run could have caught.
	DetectablePct *float64 `json:"detectable_pct,omitempty"`
}

// Sides holds one figure of the two servers of a paired run.
type Sides struct {
	Candidate float64 `json:"candidate"`
	Reference float64 `json:"reference"`
	Unit      string  `json:"unit"`
}

// A SlowRequest is one of the requests that waited longest. Its times are in milliseconds.
type SlowRequest struct {
	RequestID string    `json:"request_id,omitempty"` // the X-Request-Id that it was sent with
	SentAt    time.Time `json:"sent_at"`
	Round     int       `json:"round"`
	Length    int       `json:"length,omitempty"` // the prompt length that it is a sample of

	TTFT       float64 `json:"ttft_ms"`        // to the end, for an answer that came whole
	LongestGap float64 `json:"longest_gap_ms"` // between its chunks with output
	E2E        float64 `json:"e2e_ms"`
	HostStall  float64 `json:"host_stall_ms,omitempty"` // for which tare's own host stood still meanwhile
}

// A Stage is an estimate of the time that a typical request spends in one part of its way.
type Stage struct {
	Name     string   `json:"name"` // such as prefill
	MS       float64  `json:"ms"`
	BeforeMS *float64 `json:"before_ms,omitempty"` // of the baseline, or of the reference
}

// A Band is a range of values.
type Band struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// A Round is one round of a gate, one attempt of a preflight or one step of a search.
type Round struct {
	Label   string             `json:"label"`
	Verdict Verdict            `json:"verdict,omitempty"`
	Figures map[string]float64 `json:"figures,omitempty"` // such as "ttft_ms/256 p50"
	Note    string             `json:"note,omitempty"`
}

// Baseline describes the golden baseline of a run.
type Baseline struct {
	Path       string    `json:"path"`
	Found      bool      `json:"found"`  // whether the run was held to it
	Stored     bool      `json:"stored"` // whether the run was written to it
	RecordedAt time.Time `json:"recorded_at,omitzero"`
	Commit     string    `json:"commit,omitempty"`
	Rounds     int       `json:"rounds,omitempty"`

	Verdict Verdict `json:"verdict,omitempty"` // against the baseline alone, where Report.SettledBy has decided
}

// Host is what the machine did to a run.
type Host struct {
	StolenMS       float64 `json:"stolen_ms"`    // CPU time that the hypervisor gave to others
	ThrottledMS    float64 `json:"throttled_ms"` // time that a container's quota held the run
	Stalls         int     `json:"stalls"`       // times that an idle witness thread woke late
	StalledMS      float64 `json:"stalled_ms"`
	LongestStallMS float64 `json:"longest_stall_ms"`
	HarnessCPUS    float64 `json:"harness_cpu_s"`
	MockCPUS       float64 `json:"mock_cpu_s,omitempty"`
}

// A Shard is one machine's part of a serving run.
type Shard struct {
	Index   int       `json:"index"`
	Count   int       `json:"count"`
	StartAt time.Time `json:"start_at"`
	Machine string    `json:"machine"`
	Node    string    `json:"node"`
	LateMS  float64   `json:"late_ms"` // how long after StartAt it began

	// BeganAt and BeganNS are the start of its schedule, on its wall clock and as a
	// stamp. Together they place its stamps among the other shards'.
	BeganAt time.Time `json:"began_at"`
	BeganNS int64     `json:"began_ns"`

	Requests        Requests `json:"requests"`
	RatePerS        *float64 `json:"rate_per_s"`
	PeakConcurrency int      `json:"peak_concurrency"`
	DriftP99MS      *float64 `json:"drift_p99_ms"` // p99 of its own lifecycle_ready_to_send_ms
	Complete        bool     `json:"complete"`     // false if it was interrupted or never began
}

// A Timeline shows one metric over the course of a run.
type Timeline struct {
	Metric string   `json:"metric"`
	Points []Moment `json:"points"`
	SliceS float64  `json:"slice_s,omitempty"` // the length of a slice

	// Counts holds, under load, how the requests that were due in each slice went.
	Counts []Count `json:"counts,omitempty"`

	// Load holds, under load, the throughput, the time per output token and, as itl_ms, the longest gap
	// of each answer on the same axis, by name.
	Load map[string][]Moment `json:"load,omitempty"`

	// Server holds the figures of the server's Prometheus page, and of its GPUs, on the same axis, by name.
	Server map[string][]Moment `json:"server,omitempty"`
}

// A Count is of the requests of one slice of a run.
type Count struct {
	AtS      float64 `json:"at_s"`
	Requests int     `json:"requests"`
	Failed   int     `json:"failed"`
	Missed   int     `json:"missed"` // they succeeded, and missed an objective
}

// A Moment summarises the samples of one slice of a run.
type Moment struct {
	AtS float64 `json:"at_s"`
	P50 float64 `json:"p50"`
	Max float64 `json:"max"`
}
