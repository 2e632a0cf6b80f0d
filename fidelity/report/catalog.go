package report

// The names of the metrics, which are the keys of Report.Metrics. The manual gives
// their formulas.
const (
	// What a user of the server sees.
	MetricTTFT              = "ttft_ms"               // time to first token; by prompt length as "ttft_ms/256", and by turn as "ttft_ms/turn2"
	MetricReferenceTTFT     = "reference_ttft_ms"     // the same of a paired run's reference
	MetricPrimingTTFT       = "priming_ttft_ms"       // the same of the request that fills the cache
	MetricResponse          = "response_ms"           // on a paced pathway, from the end of the input to the next output
	MetricTPOT              = "tpot_ms"               // time per output token, after the first
	MetricReferenceTPOT     = "reference_tpot_ms"     // the same of the reference
	MetricTokensPerSPerUser = "tokens_per_s_per_user" // the inverse of time per output token
	MetricITL               = "itl_ms"                // gaps between chunks with output
	MetricTTFC              = "ttfc_ms"               // time to first chunk, with output or without
	MetricTPOC              = "tpoc_ms"               // gaps between all chunks
	MetricE2E               = "e2e_ms"                // time to the end of the answer
	MetricReferenceE2E      = "reference_e2e_ms"      // the same of the reference
	MetricSession           = "session_ms"            // the time in which a whole session had a request under way
	MetricRampupTTFT        = "rampup_ttft_ms"        // time to first token while the load was rising
	MetricRampupE2E         = "rampup_e2e_ms"         // time to the end of the answer, then
	MetricRealTimeFactor    = "real_time_factor"      // end-to-end time over the length of the audio
	MetricUpload            = "upload_ms"             // of a large request, from its first byte until the system had taken its last
	MetricSlotRelease       = "slot_release_ms"       // from a client leaving until its slot serves another
	MetricSlotWait          = "slot_wait_ms"          // under a rate, the wait for a free slot

	// How late the harness was.
	MetricReadyToDispatch    = "lifecycle_ready_to_dispatch_ms"
	MetricDispatchToPickup   = "lifecycle_dispatch_to_pickup_ms"
	MetricPickupToSend       = "lifecycle_pickup_to_send_ms"
	MetricReadyToSend        = "lifecycle_ready_to_send_ms"
	MetricRequestDelivery    = "request_delivery_ms"
	MetricInputPacing        = "input_pacing_abs_error_ms"
	MetricInputDelivery      = "input_delivery_ms"
	MetricFirstChunkDelivery = "first_chunk_delivery_ms"
	MetricResponseDelivery   = "response_delivery_ms"
	MetricReadLag            = "read_lag_ms"
	MetricHarnessTTFTShare   = "harness_ttft_share_ms"

	// How the preflight's mock kept its schedule, by its own stamps and by the client's.
	MetricMockTTFCError     = "server_ttfc_abs_error_ms"
	MetricMockTPOCError     = "server_tpoc_abs_error_ms"
	MetricMockDeadlineError = "server_deadline_abs_error_ms"
	MetricObservedTTFC      = "client_observed_ttfc_ms"
	MetricObservedTPOC      = "client_observed_tpoc_ms"

	// What a server says of its own work.
	MetricServerQueueWait        = "server_queue_wait_ms"
	MetricServerExecution        = "server_execution_ms"
	MetricServerTotal            = "server_total_ms"
	MetricServerTTFT             = "server_ttft_ms"
	MetricServerPrompt           = "server_prompt_ms"
	MetricServerDecode           = "server_decode_ms"
	MetricServerTokensPerS       = "server_tokens_per_s"
	MetricServerDecodeTokensPerS = "server_decode_tokens_per_s"
	MetricWire                   = "wire_ms" // the time that the server does not account for

	// The gauges of its Prometheus page, as they were polled.
	MetricServerWaiting     = "server_waiting"
	MetricServerRunning     = "server_running"
	MetricServerKVCacheUsed = "server_kv_cache_used"

	// The readings of gpu.source. Power and memory are sums over the GPUs, and the clock that of the slowest at work.
	MetricGPUPower       = "gpu_power_w"
	MetricGPUMemory      = "gpu_memory_mib"
	MetricGPUUtilization = "gpu_utilization"
	MetricGPUClock       = "gpu_clock_mhz"
	MetricGPUTemperature = "gpu_temperature_c"
)

// The names of figures of a whole run, as a Gate has them.
const (
	TotalOutputTokensPerS = "output_tokens_per_s"
	TotalInputTokensPerS  = "input_tokens_per_s"
	TotalCachedFraction   = "cached_fraction"
	TotalRequestsPerS     = "requests_per_s"
	TotalDocumentsPerS    = "documents_per_s"
	TotalGoodputPerS      = "goodput_per_s"
	TotalFailedFraction   = "failed_fraction"
	TotalDroppedFraction  = "dropped_fraction"  // requests that the server dropped, and tare resent
	TotalSlowFraction     = "slow_fraction"     // requests that waited far longer than is usual for their first output
	TotalLongGapFraction  = "long_gap_fraction" // answers with a gap far longer than is usual
	TotalCapacity         = "capacity"          // the most streams that the harness can time

	TotalMaxRatePerS    = "max_rate_per_s"
	TotalMaxConcurrency = "max_concurrency"
	TotalMaxTraceSpeed  = "max_trace_speed"

	TotalMaxRequestsPerS            = "max_requests_per_s"
	TotalReplicas                   = "replicas"
	TotalCostPerMillionOutputTokens = "cost_per_million_output_tokens"
	TotalServerStartS               = "server_start_s"

	TotalJoulesPerOutputToken = "joules_per_output_token"
	TotalGPUThrottledFraction = "gpu_throttled_fraction"

	TotalServerPreemptions           = "server_preemptions"
	TotalServerCacheHitFraction      = "server_cache_hit_fraction"
	TotalServerDraftAcceptedFraction = "server_draft_accepted_fraction"
)

// GateCachedTokens names, with a prompt length, the gate on how much of a prompt the cache served.
const GateCachedTokens = "cached_tokens"

var (
	partOfTTFT    = []string{MetricTTFT, MetricE2E}
	partOfSending = []string{MetricTTFT, MetricE2E, MetricReadyToSend}
)

// catalog defines every figure, in display order. The names of stored series are part
// of the golden file format, and never change.
var catalog = []Definition{
	{Name: MetricTTFT, Unit: "ms", Floor: 1, Headline: true,
		Stored: []StoredSeries{{"p50", "ttft_ms p50"}, {"p90", "ttft_ms p90"}, {"p99", "ttft_ms p99"}}},
	{Name: MetricReferenceTTFT, Unit: "ms", Floor: 1, Headline: true},
	{Name: MetricPrimingTTFT, Unit: "ms", Floor: 1},
	{Name: MetricResponse, Unit: "ms", Floor: 1, Headline: true,
		Stored: []StoredSeries{{"p50", "response_ms p50"}, {"p90", "response_ms p90"}}},
	{Name: MetricTPOT, Unit: "ms", Floor: 0.25, Headline: true,
		Stored: []StoredSeries{{"p50", "tpot_ms p50"}, {"p90", "tpot_ms p90"}}},
	{Name: MetricReferenceTPOT, Unit: "ms", Floor: 0.25},
	{Name: MetricTokensPerSPerUser, Unit: "tokens/s", HigherIsBetter: true},
	{Name: MetricITL, Unit: "ms", Floor: 0.25, Headline: true,
		Stored: []StoredSeries{{"p50", "itl_ms p50"}, {"p90", "itl_ms p90"}}},
	{Name: MetricTTFC, Unit: "ms", Floor: 1},
	{Name: MetricTPOC, Unit: "ms", Floor: 1},
	{Name: MetricE2E, Unit: "ms", Floor: 1, Headline: true,
		Stored: []StoredSeries{{"p50", "e2e_ms p50"}, {"p90", "e2e_ms p90"}, {"p99", "e2e_ms p99"}}},
	{Name: MetricReferenceE2E, Unit: "ms", Floor: 1},
	{Name: MetricSession, Unit: "ms", Floor: 1},
	{Name: MetricRampupTTFT, Unit: "ms", Floor: 1},
	{Name: MetricRampupE2E, Unit: "ms", Floor: 1},
	{Name: MetricRealTimeFactor, Unit: "ratio", Headline: true},
	{Name: MetricUpload, Unit: "ms", Floor: 1},
	{Name: MetricSlotRelease, Unit: "ms", Floor: 50, Stored: []StoredSeries{{"p50", "slot_release_ms p50"}}},
	{Name: MetricSlotWait, Unit: "ms", Floor: 1, Stage: true, PartOf: partOfTTFT},

	{Name: MetricReadyToDispatch, Source: FromHarness, Unit: "ms", Floor: 1, Stage: true, PartOf: partOfSending},
	{Name: MetricDispatchToPickup, Source: FromHarness, Unit: "ms", Floor: 1, Stage: true, PartOf: partOfSending},
	{Name: MetricPickupToSend, Source: FromHarness, Unit: "ms", Floor: 1, Stage: true, PartOf: partOfSending},
	{Name: MetricReadyToSend, Source: FromHarness, Unit: "ms", Floor: 1, Headline: true},
	{Name: MetricRequestDelivery, Source: FromHarness, Unit: "ms", Floor: 1, Headline: true, Stage: true},
	{Name: MetricInputPacing, Source: FromHarness, Unit: "ms", Floor: 1, Headline: true},
	{Name: MetricInputDelivery, Source: FromHarness, Unit: "ms", Floor: 1, Headline: true, Stage: true},
	{Name: MetricFirstChunkDelivery, Source: FromHarness, Unit: "ms", Floor: 1, Headline: true, Stage: true},
	{Name: MetricResponseDelivery, Source: FromHarness, Unit: "ms", Floor: 1, Headline: true, Stage: true},
	{Name: MetricReadLag, Source: FromHarness, Unit: "ms", Floor: 1, Stage: true},
	{Name: MetricHarnessTTFTShare, Source: FromHarness, Unit: "ms", Floor: 1},

	{Name: MetricMockTTFCError, Source: FromMock, Unit: "ms", Floor: 1},
	{Name: MetricMockTPOCError, Source: FromMock, Unit: "ms", Floor: 1},
	{Name: MetricMockDeadlineError, Source: FromMock, Unit: "ms", Floor: 1},
	{Name: MetricObservedTTFC, Source: FromMock, Unit: "ms", Floor: 1},
	{Name: MetricObservedTPOC, Source: FromMock, Unit: "ms", Floor: 1},

	{Name: MetricServerQueueWait, Source: FromServer, Unit: "ms", Floor: 1, Stage: true, PartOf: partOfTTFT},
	{Name: MetricServerExecution, Source: FromServer, Unit: "ms", Floor: 1},
	{Name: MetricServerTotal, Source: FromServer, Unit: "ms", Floor: 1},
	{Name: MetricServerTTFT, Source: FromServer, Unit: "ms", Floor: 1},
	{Name: MetricServerPrompt, Source: FromServer, Unit: "ms", Floor: 1, Stage: true, PartOf: partOfTTFT},
	{Name: MetricServerDecode, Source: FromServer, Unit: "ms", Floor: 1, Stage: true, PartOf: []string{MetricE2E}},
	{Name: MetricServerTokensPerS, Source: FromServer, Unit: "tokens/s", HigherIsBetter: true},
	{Name: MetricServerDecodeTokensPerS, Source: FromServer, Unit: "tokens/s", HigherIsBetter: true},
	{Name: MetricWire, Source: FromServer, Unit: "ms", Floor: 1, Stage: true, PartOf: partOfTTFT},
	{Name: MetricServerWaiting, Source: FromServer, Unit: "requests", Floor: 0.5},
	{Name: MetricServerRunning, Source: FromServer, Unit: "requests", Floor: 0.5},
	{Name: MetricServerKVCacheUsed, Source: FromServer, Unit: "fraction"},

	{Name: MetricGPUPower, Source: FromGPU, Unit: "W"},
	{Name: MetricGPUMemory, Source: FromGPU, Unit: "MiB"},
	{Name: MetricGPUUtilization, Source: FromGPU, Unit: "fraction"},
	{Name: MetricGPUClock, Source: FromGPU, Unit: "MHz", HigherIsBetter: true},
	{Name: MetricGPUTemperature, Source: FromGPU, Unit: "°C"},

	{Name: TotalOutputTokensPerS, Unit: "tokens/s", HigherIsBetter: true, Headline: true,
		Stored: []StoredSeries{{"", "output_tokens_per_s"}},
		total:  func(t Totals) *float64 { return t.OutputTokensPerS }},
	{Name: TotalInputTokensPerS, Unit: "tokens/s", HigherIsBetter: true,
		total: func(t Totals) *float64 { return t.InputTokensPerS }},
	{Name: TotalCachedFraction, Unit: "fraction", HigherIsBetter: true,
		total: func(t Totals) *float64 { return t.CachedFraction }},
	{Name: TotalRequestsPerS, Unit: "requests/s", HigherIsBetter: true,
		Stored: []StoredSeries{{"", "requests_per_s"}},
		total:  func(t Totals) *float64 { return t.RequestsPerS }},
	{Name: TotalGoodputPerS, Unit: "good-requests/s", HigherIsBetter: true, Headline: true,
		total: func(t Totals) *float64 { return t.GoodputPerS }},
	{Name: TotalFailedFraction, Unit: "fraction"},
	{Name: TotalDroppedFraction, Unit: "fraction"},
	{Name: TotalSlowFraction, Unit: "fraction"},
	{Name: TotalLongGapFraction, Unit: "fraction"},
	{Name: TotalCapacity, Unit: "streams", HigherIsBetter: true},
	{Name: TotalMaxRatePerS, Unit: "max-requests/s", HigherIsBetter: true, total: func(t Totals) *float64 { return t.MaxRatePerS }},
	{Name: TotalMaxConcurrency, Unit: "max-users", HigherIsBetter: true, total: func(t Totals) *float64 { return t.MaxConcurrency }},
	{Name: TotalMaxTraceSpeed, Unit: "max-speed", HigherIsBetter: true, total: func(t Totals) *float64 { return t.MaxTraceSpeed }},
	{Name: TotalServerPreemptions, Source: FromServer, Unit: "count", total: func(t Totals) *float64 { return t.ServerPreemptions }},
	{Name: TotalServerCacheHitFraction, Source: FromServer, Unit: "fraction", HigherIsBetter: true,
		total: func(t Totals) *float64 { return t.ServerCacheHitFraction }},
	{Name: TotalServerDraftAcceptedFraction, Source: FromServer, Unit: "fraction", HigherIsBetter: true,
		total: func(t Totals) *float64 { return t.ServerDraftAcceptedFraction }},
	{Name: TotalMaxRequestsPerS, Unit: "requests/s", HigherIsBetter: true, total: func(t Totals) *float64 { return t.MaxRequestsPerS }},
	{Name: TotalReplicas, Unit: "count", total: func(t Totals) *float64 { return t.Replicas }},
	{Name: TotalCostPerMillionOutputTokens, Unit: "cost", total: func(t Totals) *float64 { return t.CostPerMillionOutputTokens }},
	{Name: TotalServerStartS, Unit: "s", Source: FromServer, total: func(t Totals) *float64 { return t.ServerStartS }},
	{Name: TotalDocumentsPerS, Unit: "documents/s", HigherIsBetter: true, total: func(t Totals) *float64 { return t.DocumentsPerS }},
	{Name: TotalJoulesPerOutputToken, Source: FromGPU, Unit: "J", total: func(t Totals) *float64 { return t.JoulesPerOutputToken }},
	{Name: TotalGPUThrottledFraction, Source: FromGPU, Unit: "fraction", total: func(t Totals) *float64 { return t.GPUThrottledFraction }},
}
