package report_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

func reread(t *testing.T, r report.Report) *report.Report {
	r.Schema, r.Verdict = 1, report.Fail
	var data bytes.Buffer
	require.NoError(t, r.WriteJSON(&data))
	path := filepath.Join(t.TempDir(), "report.json")
	require.NoError(t, os.WriteFile(path, data.Bytes(), 0o600))
	read, err := report.Read(path)
	require.NoError(t, err)
	return read
}

func TestAnOlderReportGetsTheCauseOfItsAbort(t *testing.T) {
	for cause, reasons := range map[report.AbortCause][]string{
		report.AbortServerExited: {
			"the server of server.command ended during the run (exit status 1); its output ends in: GET /: http 401: context canceled",
		},
		report.AbortServerFailed: {
			"at 256 tokens, on x: a request failed: http 500: no",
			"a request failed: http 504: interrupted: context deadline exceeded",
			"a request failed: timeout: no answer within 1m0s",
			"x is not ready: GET /v1/models: cannot connect: connection refused",
			"at 256 tokens: a warm-up request failed: http 400: too long",
			"a warm-up request failed: aborted by the server: no",
			"the server cuts the prompt short: it counts 2 prompt tokens, want 256",
		},
		report.AbortInterrupted: {
			`interrupted by the signal "interrupt"`,
			`on x: interrupted by the signal "terminated"`,
			`x is not ready: GET /v1/models: interrupted: interrupted by the signal "interrupt"`,
			"context canceled",
		},
		report.AbortTimeLimit: {
			"go test's time limit is about to end the run: raise -timeout",
			"x is not ready: GET /v1/models: timeout: the time limit is about to end the run",
			"a baseline takes 5 rounds: this run needs about 1h",
		},
		report.AbortHost: {"host: too few file descriptors"},
		report.AbortSetup: {
			"ttft.repeats: 0 is out of range",
			"x is not ready: GET /v1/models: http 404: no",
			"a warm-up request failed: http 401: no",
			"x is not ready: GET /v1/models: cannot connect: x509: certificate signed by unknown authority",
		},
	} {
		for _, reason := range reasons {
			assert.Equal(t, cause, reread(t, report.Report{Aborted: true, Reasons: []string{reason}}).AbortCause, reason)
		}
	}

	stated := report.Report{Aborted: true, AbortCause: report.AbortServerExited, Reasons: []string{"context canceled"}}
	assert.Equal(t, report.AbortServerExited, reread(t, stated).AbortCause, "a stated cause stands, whatever the words")
}
