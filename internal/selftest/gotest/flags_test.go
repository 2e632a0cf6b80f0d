package gotest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

func TestNoFlagIsDroppedInSilence(t *testing.T) {
	for args, want := range map[string]string{
		"-tare.update false":                     "write -tare.update=true or -tare.update=false",
		"-tare.model my model -tare.require_url": "-tare.require_url was not read",
		"-tare.shard.index=0 -tare.shard.count=2 -tare.sweep=serving.concurrency=2,4": "sweep cannot be used with shards",
	} {
		u := testsupport.NewUser(t)
		run := u.Run(u.Command(testsupport.FidelityBinary(t), append([]string{"-test.run=TestServing"}, strings.Fields(args)...)...))
		assert.NotZero(t, run.Status, args)
		assert.Contains(t, run.Output, want)
		assert.Empty(t, run.Reports, args)
	}
}

func TestTheNextCommandRunsTheSameCheck(t *testing.T) {
	u := testsupport.NewUser(t)
	clean := u.Env
	u.Env = append(u.Env, "TARE_SERVING_NUM_REQUESTS=3", "TARE_API_KEY=sesame-sesame", "TARE_SWEEP=serving.concurrency=1,3", "TARE_REQUIRE_BASELINE=1")
	run := u.Test("TestServing", "serving.output_tokens=2")
	require.Len(t, run.Reports, 2, run.Output)
	swept := run.Reports[1]
	_, command, _ := strings.Cut(swept.Next[0], "record one: ")
	assert.NotContains(t, command, "sesame")

	u.Env = clean
	again := u.Run(u.Command("sh", "-c", command)).Report()
	assert.Equal(t, swept.Workload, again.Workload)
	assert.True(t, again.Baseline.Stored)
}
