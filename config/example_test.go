package config_test

import (
	"fmt"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/gates"
)

// A group can be named, and so shared between tests.
func Example() {
	interactive := config.SLO{TTFT: 500 * time.Millisecond, E2E: 10 * time.Second}

	cfg := gates.Defaults()
	cfg.Serving.SLO = interactive
	fmt.Println(cfg.Serving.NumRequests, "requests, each to start within", cfg.Serving.SLO.TTFT)
	// Output: 32 requests, each to start within 500ms
}
