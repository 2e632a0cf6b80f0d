package report_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/fidelity/report"
)

func TestOnlyTheSameWorkReplacesARunOnThePage(t *testing.T) {
	whole := func(tokens string, v report.Verdict) *report.Report {
		return &report.Report{Name: "TestServing", Check: report.Serving, Verdict: v,
			Workload: map[string]string{"output_tokens": tokens}, Settings: map[string]string{"serving.output_tokens": tokens}}
	}
	aborted := func(tokens string, cause report.AbortCause) *report.Report {
		r := whole(tokens, report.Fail)
		r.Workload, r.Aborted, r.AbortCause = nil, true, cause
		return r
	}
	died := aborted("16", report.AbortServerExited)
	died.Workload = map[string]string{"output_tokens": "16", "server.vars": "np=9"}
	other, newer := whole("16", report.Pass), whole("16", report.Pass)
	other.Workload["server.vars"], newer.Settings["serving.newer"] = "np=1", "0"
	for name, c := range map[string]struct {
		runs []*report.Report
		want string
	}{
		"other work":             {[]*report.Report{whole("16", report.Fail), whole("64", report.Pass)}, "1 FAIL, 1 PASS"},
		"the same work":          {[]*report.Report{whole("16", report.Fail), whole("16", report.Pass)}, "1 PASS"},
		"a server that was down": {[]*report.Report{aborted("16", report.AbortServerFailed), whole("16", report.Pass)}, "1 PASS"},
		"down for other work":    {[]*report.Report{aborted("16", report.AbortServerFailed), whole("64", report.Pass)}, "1 FAIL (could not be made), 1 PASS"},
		"down since":             {[]*report.Report{whole("16", report.Pass), aborted("16", report.AbortServerFailed)}, "1 FAIL (could not be made)"},
		"died with other values": {[]*report.Report{died, other}, "1 FAIL (could not be made), 1 PASS"},
		"down in an old release": {[]*report.Report{aborted("16", report.AbortServerFailed), newer}, "1 PASS"},
		"a setting was mended":   {[]*report.Report{aborted("16", report.AbortSetup), whole("64", report.Pass)}, "1 PASS"},
	} {
		for i, r := range c.runs {
			r.Time = time.Unix(int64(i), 0)
		}
		var page strings.Builder
		require.NoError(t, report.WritePage(&page, c.runs))
		assert.Contains(t, page.String(), "<title>tare: "+c.want+"</title>", name)
		assert.Equal(t, name == "other work", strings.Contains(page.String(), "TestServing (output_tokens 16)"), name)
	}
}
