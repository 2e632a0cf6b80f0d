package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

const absent = "-"

// number shows a figure with about four significant digits.
func number(v *float64) string {
	if v == nil {
		return absent
	}
	switch size := math.Abs(*v); {
	case size >= 1000, *v == math.Trunc(*v):
		return fmt.Sprintf("%.0f", *v)
	case size >= 100:
		return fmt.Sprintf("%.1f", *v)
	case size >= 10:
		return fmt.Sprintf("%.2f", *v)
	case size >= 0.0005:
		return fmt.Sprintf("%.3f", *v)
	}
	return fmt.Sprintf("%.1g", *v)
}

// percent shows a change with its sign.
func percent(v *float64) string {
	if v == nil {
		return absent
	}
	return fmt.Sprintf("%+.1f%%", *v)
}

// metricOrder lists metrics in the order that a request meets them.
var metricOrder = []string{
	"ttft_ms", "reference_ttft_ms", "priming_ttft_ms", "itl_ms", "ttfc_ms", "tpoc_ms", "e2e_ms", "real_time_factor", "slot_wait_ms",
	"lifecycle_ready_to_dispatch_ms", "lifecycle_dispatch_to_pickup_ms", "lifecycle_pickup_to_send_ms",
	"lifecycle_ready_to_send_ms", "request_delivery_ms", "input_pacing_abs_error_ms", "input_delivery_ms",
	"first_chunk_delivery_ms", "response_delivery_ms", "read_lag_ms", "harness_ttft_share_ms",
	"server_ttfc_abs_error_ms", "server_tpoc_abs_error_ms", "server_deadline_abs_error_ms",
	"client_observed_ttfc_ms", "client_observed_tpoc_ms",
	"server_queue_wait_ms", "server_execution_ms", "server_total_ms", "server_ttft_ms",
	"server_prompt_ms", "server_decode_ms", "server_tokens_per_s", "server_decode_tokens_per_s", "wire_ms",
}

// metricNames returns the keys of r.Metrics in display order.
func (r *Report) metricNames() []string {
	place := func(name string) (rank, length int) {
		base, suffix, _ := strings.Cut(name, "/")
		length, _ = strconv.Atoi(suffix)
		if rank = slices.Index(metricOrder, base); rank < 0 {
			rank = len(metricOrder)
		}
		return rank, length
	}
	return slices.SortedFunc(maps.Keys(r.Metrics), func(a, b string) int {
		rankA, lengthA := place(a)
		rankB, lengthB := place(b)
		return cmp.Or(cmp.Compare(rankA, rankB), cmp.Compare(lengthA, lengthB), cmp.Compare(a, b))
	})
}

// Label names the gate in a table, such as "ttft_ms/256 p50".
func (g Gate) Label() string {
	label := strings.TrimSpace(g.Metric + " " + g.Stat)
	if g.Unit == "ratio" {
		label += " ratio"
	}
	return label
}
