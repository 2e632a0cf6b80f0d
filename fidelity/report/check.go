package report

import "slices"

// A Check is a kind of measurement.
type Check string

// The checks.
const (
	Preflight     Check = "preflight"
	Capacity      Check = "capacity"
	TTFT          Check = "ttft"
	Long          Check = "long"
	Paired        Check = "paired"
	Serving       Check = "serving"
	PairedServing Check = "paired-serving"
	Search        Check = "search"
)

// Traits say what a check is. Reports, comparisons and both front ends go by them, and never by
// the check's name.
type Traits struct {
	Check Check
	Test  string // the name of its test in package fidelity

	OfHarness bool // it measures tare against a mock, and no server
	UnderLoad bool // it puts a server under load, and holds it to objectives even with no baseline
	Paired    bool // it compares two servers, and has no baseline
	FindsLoad bool // its result is the highest load that passes, and its metrics are those of one step
	Long      bool // it sends one very long prompt, and takes the long. settings

	PairedForm Check // that can do its work on two servers; empty if there is none
}

// checks is in the order in which the checks run.
var checks = []Traits{
	{Check: Preflight, Test: "TestPreflight", OfHarness: true},
	{Check: TTFT, Test: "TestTTFT", PairedForm: Paired},
	{Check: Serving, Test: "TestServing", UnderLoad: true, PairedForm: PairedServing},
	{Check: Long, Test: "TestLongPrompt", Long: true, PairedForm: Paired},
	{Check: Paired, Test: "TestPaired", Paired: true, PairedForm: Paired},
	{Check: PairedServing, Test: "TestPairedServing", UnderLoad: true, Paired: true, PairedForm: PairedServing},
	{Check: Search, Test: "TestSearch", UnderLoad: true, FindsLoad: true},
	{Check: Capacity, Test: "TestCapacity", OfHarness: true, FindsLoad: true},
}

// Checks returns the traits of all checks, in the order in which they run.
func Checks() []Traits { return slices.Clone(checks) }

// Traits returns what c is. A check that this release does not know has none.
func (c Check) Traits() Traits {
	for _, t := range checks {
		if t.Check == c {
			return t
		}
	}
	return Traits{Check: c}
}
