package fidelity_test

import (
	"os"
	"testing"

	"github.com/tarebench/tare/fidelity"
	"github.com/tarebench/tare/gates"
)

// These are all the tests that a user runs. tare's own are in internal/selftest,
// so that nothing else runs or prints beside a measurement.

func TestMain(m *testing.M) { os.Exit(fidelity.Main(m)) }

func TestPreflight(t *testing.T) { fidelity.Preflight(t, fidelity.Settings(t)) }

func TestTTFT(t *testing.T) { gates.TTFT(t, gates.Settings(t)) }

func TestServing(t *testing.T) { gates.Serving(t, gates.Settings(t)) }

func TestLongPrompt(t *testing.T) { gates.LongPrompt(t, gates.Settings(t)) }

func TestPaired(t *testing.T) { gates.Paired(t, gates.Settings(t)) }

func TestPairedServing(t *testing.T) { gates.PairedServing(t, gates.Settings(t)) }

func TestSearch(t *testing.T) { gates.Search(t, gates.Settings(t)) }

func TestCapacity(t *testing.T) { fidelity.Capacity(t, fidelity.Settings(t)) }
