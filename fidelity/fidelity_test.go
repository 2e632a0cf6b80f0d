package fidelity_test

import (
	"testing"

	"github.com/tarebench/tare/fidelity"
)

func TestPreflight(t *testing.T) { fidelity.Preflight(t, fidelity.Settings(t)) }

func TestCapacity(t *testing.T) { fidelity.Capacity(t, fidelity.Settings(t)) }
