package regress

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
)

func TestLoadStagesAddUpToTheMedianRequest(t *testing.T) {
	profile := func(ttft, e2e, alone, shortest float64) Profile {
		return Profile{map[string]float64{"ttft_ms p50": ttft, "e2e_ms p50": e2e}, baseline.Stages{AloneMS: alone, ShortestMS: shortest}, true}
	}
	stage := func(name string, now, before float64) report.Stage {
		return report.Stage{Name: name, MS: now, BeforeMS: &before}
	}
	before, now := profile(50, 550, 30, 5), profile(250, 760, 32, 6)
	assert.Equal(t, []report.Stage{stage("queue", 218, 20), stage("overhead", 6, 5), stage("prefill", 26, 25), stage("decode", 510, 500)},
		LoadStages(before, now))

	coarse := []report.Stage{stage("to first token", 250, 50), stage("decode", 510, 500)}
	unlike := now
	unlike.PromptsAlike = false
	assert.Equal(t, coarse, LoadStages(before, unlike))
	assert.Equal(t, coarse, LoadStages(profile(50, 550, 0, 0), now), "a baseline of schema 1")
	assert.Equal(t, report.Stage{Name: "queue", MS: 218}, LoadStages(Profile{}, now)[0], "no baseline")
	assert.Empty(t, LoadStages(before, profile(0, 760, 0, 0)), "embeddings have no first token")
}
